// The messages of docs/drivers.md, and their conversion to and from those of KafkaJS.

import { Buffer } from "node:buffer";

/**
 * @typedef {{topic: string, partition: number, offset: number}} Position
 * @typedef {{key: string, value: string | null}} Header
 * @typedef {Position & {timestamp: number, key: string | null, value: string | null, headers?: Header[]}} Message
 *
 * @typedef {object} Settings
 * @property {string} client_id
 * @property {"0" | "1" | "all"} [acks]
 * @property {"gzip" | "snappy"} [compression]
 * @property {boolean} [idempotent]
 * @property {string} [transactional_id]
 * @property {string} group
 * @property {string} [offset_reset]
 * @property {boolean} [auto_commit]
 * @property {string} [isolation]
 * @property {number} [session_timeout_ms]
 * @property {number} [heartbeat_ms]
 * @property {string} [ca_file]
 * @property {string} [certificate_file]
 * @property {string} [key_file]
 * @property {string} [sasl_mechanism]
 * @property {string} username
 * @property {string} password
 * @property {string} token
 * @property {number} [give_up_ms]
 *
 * @typedef {object} Request Each command has only its own fields.
 * @property {number} id
 * @property {string} op
 * @property {string} role
 * @property {string} bootstrap
 * @property {Settings} settings
 * @property {Message[]} records
 * @property {Position[]} positions
 * @property {string[]} topics
 * @property {number} timeout_ms
 * @property {string} topic
 * @property {string} group
 * @property {number} timestamp
 * @property {number} count
 * @property {number} replicas
 * @property {Record<string, string>} [configs]
 */

const UNSET = -1;

/** @param {string | null} text */
const decode = (text) => (text === null ? null : Buffer.from(text, "base64"));

/** @param {Buffer | string | null | undefined} data */
const encode = (data) => data?.toString("base64") ?? null;

/**
 * @param {Message} record
 * @returns {import("kafkajs").Message}
 */
export function toSend(record) {
  /** @type {Record<string, Buffer[]>} */
  const headers = {};
  for (const { key, value } of record.headers ?? []) {
    (headers[key] ??= []).push(/** @type {Buffer} */ (decode(value)));
  }
  return {
    key: decode(record.key),
    value: decode(record.value),
    headers,
    ...(record.partition !== UNSET && { partition: record.partition }),
    ...(record.timestamp !== UNSET && { timestamp: String(record.timestamp) }),
  };
}

/**
 * @param {import("kafkajs").EachMessagePayload} payload
 * @returns {Message}
 */
export function consumed({ topic, partition, message }) {
  return {
    topic,
    partition,
    offset: Number(message.offset),
    timestamp: Number(message.timestamp),
    key: encode(message.key),
    value: encode(message.value),
    headers: Object.entries(message.headers ?? {}).flatMap(([key, values]) =>
      [values].flat().map((value) => ({ key, value: encode(value) })),
    ),
  };
}

/** @param {Position} position */
export const withTextOffset = (position) => ({ ...position, offset: String(position.offset) });
