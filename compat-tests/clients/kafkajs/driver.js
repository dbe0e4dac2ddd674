// The driver for KafkaJS, as docs/drivers.md specifies.

import { createRequire } from "node:module";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

import kafkajs from "kafkajs";
import snappy from "kafkajs-snappy";

import { administer } from "./admin.js";
import { sasl, ssl } from "./login.js";
import { consumed, toSend, withTextOffset } from "./protocol.js";

/** @import { Message, Position, Request } from "./protocol.js" */

// KafkaJS reports one offset for each partition, not for each record, and reads only in a group. Its one assignor is
// round-robin, but under the name RoundRobinAssigner. The plug-ins for lz4 and zstd would have to be compiled.
const FEATURES = `produce explicit_partition acks gzip snappy headers timestamps
  idempotence transactions transactional_offsets subscribe seek commit auto_commit read_committed
  metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
  list_groups group_offsets delete_group
  tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER reauthentication`;

const ACKS = { 0: 0, 1: 1, all: -1 };
const CODECS = { gzip: kafkajs.CompressionTypes.GZIP, snappy: kafkajs.CompressionTypes.Snappy };
const RETRY = { initialRetryTime: 100, maxRetryTime: 1000, retries: 30 };

kafkajs.CompressionCodecs[kafkajs.CompressionTypes.Snappy] = snappy;

class Client {
  /** @type {Message[]} */
  queue = [];
  /** @type {Error | undefined} Why the consumer has stopped for good. */
  crash;
  /** @type {kafkajs.Transaction | undefined} */
  transaction;

  /** @param {Request} r */
  constructor({ role, bootstrap, settings }) {
    const kafka = new kafkajs.Kafka({
      brokers: bootstrap.split(","),
      clientId: settings.client_id,
      ssl: ssl(settings),
      sasl: sasl(settings),
      retry: settings.give_up_ms ? { ...RETRY, retries: Math.ceil(settings.give_up_ms / RETRY.maxRetryTime) } : RETRY,
      logCreator: () => (entry) => process.stderr.write(JSON.stringify(entry.log) + "\n"),
    });
    this.role = role;
    this.settings = settings;
    this.admin = kafka.admin();
    this.producer = kafka.producer({
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
      idempotent: settings.idempotent || settings.transactional_id !== undefined,
      transactionalId: settings.transactional_id,
      maxInFlightRequests: settings.idempotent || settings.transactional_id ? 1 : undefined,
    });
    this.consumer = kafka.consumer({
      groupId: settings.group ?? "unused",
      readUncommitted: settings.isolation === "read_uncommitted",
      sessionTimeout: settings.session_timeout_ms,
      heartbeatInterval: settings.heartbeat_ms,
      maxWaitTimeInMs: 250,
      // It finds a new coordinator only by restarting, which it does when these are used up.
      retry: { ...RETRY, retries: 5 },
    });
  }

  /** The parts that the role uses. The others never connect. */
  get parts() {
    const { admin, producer, consumer } = this;
    return { admin: [admin], producer: [producer], consumer: [consumer] }[this.role] ?? [producer, consumer];
  }

  /**
   * @param {Request} r
   * @returns {Promise<object | void>}
   */
  async do(r) {
    switch (r.op) {
      case "open":
        await Promise.all(this.parts.map((part) => part.connect()));
        return;
      case "close":
        await Promise.all(this.parts.map((part) => part.disconnect()));
        return;
      case "produce":
        return this.produce(r.records);
      case "begin_transaction":
        this.transaction = await this.producer.transaction();
        return;
      case "commit_transaction":
        return this.commitTransaction(r.positions ?? []);
      case "abort_transaction":
        return this.openTransaction().abort();
      case "subscribe":
        return this.subscribe(r.topics);
      case "poll":
        return { records: await this.poll(r.timeout_ms) };
      case "seek":
        return r.positions.forEach((position) => this.seek(position));
      case "commit":
        return this.commit(r.positions);
      default:
        return administer(this.admin, r);
    }
  }

  /** @param {Message[]} records */
  async produce(records) {
    const { acks, compression } = this.settings;
    await (this.transaction ?? this.producer).sendBatch({
      acks: acks && ACKS[acks],
      compression: compression && CODECS[compression],
      topicMessages: records.map((record) => ({ topic: record.topic, messages: [toSend(record)] })),
    });
  }

  openTransaction() {
    if (!this.transaction) {
      throw new Error("no transaction has begun");
    }
    return this.transaction;
  }

  /** @param {Position[]} positions */
  async commitTransaction(positions) {
    if (positions.length > 0) {
      const topics = positions.map((p) => ({ topic: p.topic, partitions: [withTextOffset(p)] }));
      await this.openTransaction().sendOffsets({ consumerGroupId: this.settings.group, topics });
    }
    await this.openTransaction().commit();
  }

  /** @param {string[]} topics */
  async subscribe(topics) {
    this.consumer.on(this.consumer.events.CRASH, ({ payload }) => {
      if (!payload.restart) {
        this.crash = payload.error;
      }
    });
    await this.consumer.subscribe({ topics, fromBeginning: this.settings.offset_reset === "earliest" });
    await this.consumer.run({
      autoCommit: this.settings.auto_commit ?? false,
      eachMessage: async (payload) => void this.queue.push(consumed(payload)),
    });
  }

  /** @param {number} timeoutMs */
  async poll(timeoutMs) {
    if (this.queue.length === 0) {
      await setTimeout(timeoutMs);
    }
    if (this.crash) {
      throw this.crash;
    }
    return this.queue.splice(0);
  }

  /** @param {Position[]} positions */
  async commit(positions) {
    // While the consumer restarts, commitOffsets does nothing and yet succeeds. Only the event tells.
    let committed = false;
    const stopListening = this.consumer.on(this.consumer.events.COMMIT_OFFSETS, () => (committed = true));
    await this.consumer.commitOffsets(positions.map(withTextOffset)).finally(stopListening);
    if (!committed) {
      throw new Error("KafkaJS dropped the commit");
    }
  }

  /** @param {Position} position */
  seek(position) {
    this.consumer.seek(withTextOffset(position));
    this.queue = this.queue.filter((m) => m.topic !== position.topic || m.partition !== position.partition);
  }
}

/** @param {object} message */
function say(message) {
  process.stdout.write(JSON.stringify(message) + "\n");
}

const { version } = createRequire(import.meta.url)("kafkajs/package.json");
say({ protocol: 1, name: "KafkaJS", version, features: FEATURES.split(/\s+/) });

/** @type {Client | undefined} */
let client;
for await (const line of createInterface({ input: process.stdin })) {
  /** @type {Request} */
  const request = JSON.parse(line);
  try {
    client ??= new Client(request);
    say({ id: request.id, ...(await client.do(request)) });
  } catch (error) {
    say({ id: request.id, error: String(error) });
  }
}
process.exit();
