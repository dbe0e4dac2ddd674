// The answers of the API, for the type check of static/.

interface Broker { id: number; state: string; rack: string; listeners: string[]; leads: number; replicas: number }
interface Health { partitions: number; under_replicated: number; offline: number }
interface Cluster extends Health { id: string; controller: number; brokers: Broker[]; topics: number; hints: number; dev: boolean }

interface TopicRow extends Health { name: string; internal: boolean; replicas: number; offsets: number; bytes: number }
interface Topic extends TopicRow { id: string; settings: Record<string, string>; items: Partition[] }
interface Partition { partition: number; leader: number; leader_epoch: number; replicas: number[]; isr: number[]; log: Log | null }
interface Log {
  start: number; last_stable: number; high_watermark: number; end: number; bytes: number;
  follower_lag: Record<string, number>; segment_count: number; segments: { base: number; end: number; bytes: number }[];
}

interface Content { text?: string; base64?: string; size: number; cut?: boolean }
interface KafkaRecord {
  partition: number; offset: number; timestamp: number; key: Content | null; value: Content | null;
  headers: { key: string; value: Content | null }[]; transaction?: string;
}

interface GroupRow { name: string; type: string; state: string; members: number; lag: number }
interface Group {
  name: string; type: string; state: string; consumes: boolean; assignor: string; lag: number;
  members: { id: string; client: string; host: string; assignment: Record<string, number[]> }[];
  partitions: { topic: string; partition: number; committed: number; end: number; lag: number; member: string }[];
  rebalances: { time: string; generation: number; reason: string; member?: string; client_reason?: string }[];
}

interface SeenRequest {
  sequence: number; time: string; broker: number; client: string; address: string; api: string; version: number;
  request: string; waiting: boolean; ms: number; response: string; errors?: string[];
}
interface Hint { kind: string; problem: string; fix: string; time: string }
interface Rule {
  id: number; action: string; api?: string; client?: string; topic?: string; broker?: number;
  error?: string; delay_ms?: number; times?: number; chance?: number; hits: number;
}
