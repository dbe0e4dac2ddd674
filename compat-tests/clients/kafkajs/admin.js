import kafkajs from "kafkajs";

import { withTextOffset } from "./protocol.js";

const { TOPIC } = kafkajs.ConfigResourceTypes;
const EARLIEST = -2;
const LATEST = -1;

/**
 * @param {kafkajs.Admin} admin
 * @param {import("./protocol.js").Request} r
 * @returns {Promise<object | void>}
 */
export async function administer(admin, r) {
  const { topic } = r;
  const configEntries = Object.entries(r.configs ?? {}).map(([name, value]) => ({ name, value }));
  /** @param {kafkajs.SeekEntry[]} found */
  const positions = (found) => ({
    positions: found.map(({ partition, offset }) => ({ topic, partition, offset: Number(offset) })),
  });

  switch (r.op) {
    case "metadata": {
      const [{ partitions }] = (await admin.fetchTopicMetadata({ topics: [topic] })).topics;
      return { leaders: partitions.sort((a, b) => a.partitionId - b.partitionId).map((p) => p.leader) };
    }
    case "list_offsets": {
      if (r.timestamp !== EARLIEST && r.timestamp !== LATEST) {
        return positions(await admin.fetchTopicOffsetsByTimestamp(topic, r.timestamp));
      }
      const ends = await admin.fetchTopicOffsets(topic);
      return positions(ends.map((p) => ({ ...p, offset: r.timestamp === EARLIEST ? p.low : p.high })));
    }
    case "create_topic": {
      const topics = [{ topic, numPartitions: r.count, replicationFactor: r.replicas, configEntries }];
      if (!(await admin.createTopics({ topics }))) {
        throw new Error("the topic exists");
      }
      return;
    }
    case "delete_topic":
      return admin.deleteTopics({ topics: [topic] });
    case "create_partitions":
      await admin.createPartitions({ topicPartitions: [{ topic, count: r.count }] });
      return;
    case "describe_configs": {
      const query = { resources: [{ type: TOPIC, name: topic }], includeSynonyms: false };
      const [described] = (await admin.describeConfigs(query)).resources;
      return { configs: Object.fromEntries(described.configEntries.map((e) => [e.configName, e.configValue])) };
    }
    case "alter_configs":
      await admin.alterConfigs({ resources: [{ type: TOPIC, name: topic, configEntries }], validateOnly: false });
      return;
    case "delete_records":
      for (const position of r.positions) {
        await admin.deleteTopicRecords({ topic: position.topic, partitions: [withTextOffset(position)] });
      }
      return;
    case "list_groups":
      return { groups: (await admin.listGroups()).groups.map((group) => group.groupId) };
    case "group_offsets":
      return positions((await admin.fetchOffsets({ groupId: r.group, topics: [topic] }))[0].partitions);
    case "delete_group":
      await admin.deleteGroups([r.group]);
      return;
    default:
      return { unsupported: `the driver does not know ${r.op}` };
  }
}
