import { call, live, post } from "./api.js";
import { badge, card, count, empty, facts, figures, fill, h, heading, link, size, table } from "./dom.js";
import { bootstrap, listPage } from "./lists.js";
import { producer, recordBrowser } from "./records.js";

/** @param {Cluster} cluster */
export function topicsPage(cluster) {
  const none = empty("No topics yet", "A topic appears when a client first writes to it.", `echo hello | kcat -b ${bootstrap(cluster)} -P -t greetings`);
  return listPage("Topics", "topics", none, (/** @type {TopicRow[]} */ topics) => table(topics, [
    ["Topic", (t) => [link("topics", t.name), " ", t.internal && badge("internal")]],
    ["Health", health],
    ["Partitions", (t) => count(t.partitions), "number"],
    ["Replicas", (t) => t.replicas, "number"],
    ["Offsets", (t) => count(t.offsets), "number"],
    ["Size", (t) => size(t.bytes), "number"],
  ]));
}

/** @param {TopicRow} t */
function health(t) {
  if (t.offline + t.under_replicated === 0) return badge("in sync", "good");
  return [t.offline > 0 && badge(`${t.offline} offline`, "bad"), t.under_replicated > 0 && badge(`${t.under_replicated} under-replicated`, "warn")];
}

/** @param {Cluster} cluster @param {string} name */
export function topicPage(cluster, name) {
  const path = `topics/${encodeURIComponent(name)}`;
  const open = new Set();
  const [summary, badges] = [h("div"), h("div")];
  const draw = (/** @type {Topic} */ t) => {
    fill(summary, figures([["Partitions", count(t.partitions)], ["Replicas", t.replicas], ["Offsets", count(t.offsets)], ["Size", size(t.bytes)]]));
    fill(badges, [Object.entries(t.settings).map(([key, value]) => badge(`${key}=${value}`)), health(t)].flat());
    return partitions(t, path, cluster.dev, open);
  };
  return [
    heading([h("a", { href: "#/topics" }, "Topics / "), name], cluster.dev && post("Compact now", `${path}/compact`, "The topic is compacted.")),
    summary,
    card("Partitions", h("div", "tall", live(() => call(path), draw)), badges),
    recordBrowser(path, `echo hello | kcat -b ${bootstrap(cluster)} -P -t ${/^[\w.-]+$/.test(name) ? name : "TOPIC"}`),
    producer(path),
  ];
}

/** @param {Topic} t @param {string} path @param {boolean} dev @param {Set<string>} open */
function partitions(t, path, dev, open) {
  const shown = table(t.items, [
    ["Partition", (p) => p.partition, "tight"],
    ["Leader", (p) => (p.leader < 0 ? badge("none", "bad") : p.leader)],
    ["ISR", (p) => p.replicas.map((id) => (p.isr.includes(id) ? badge(id, "good") : badge(`${id} out`, "bad")))],
    ["Start", (p) => count(p.log?.start ?? -1), "number"],
    ["High watermark", (p) => count(p.log?.high_watermark ?? -1), "number"],
    ["End", (p) => count(p.log?.end ?? -1), "number"],
    ["Follower lag", (p) => count(Math.max(-1, ...Object.values(p.log?.follower_lag ?? {}))), "number"],
    ["Segments", (p) => count(p.log?.segment_count ?? -1), "number"],
    ["Size", (p) => (p.log ? size(p.log.bytes) : "–"), "number"],
    ["", (p) => dev && p.isr.length > 1 && post("Move leader", `${path}/leader`, "The leader has moved.", { partition: p.partition }), "number"],
  ], { open, key: (p) => String(p.partition), show: details });
  return [shown, t.partitions > t.items.length && h("div", "note", `The first ${count(t.items.length)} of ${count(t.partitions)}.`)];
}

/** @param {Partition} p */
function details({ log, leader_epoch: epoch }) {
  if (!log) return h("span", "dim", "No broker of this process has a replica. The console of one that has shows its log.");
  const segments = log.segments.map((s) =>
    h("div", "mono", `${String(s.base).padStart(20, "0")}.log · ${s.end > s.base ? `offsets ${s.base} to ${s.end - 1}` : "empty"} · ${size(s.bytes)}`));
  return facts([
    ["Leader epoch", epoch],
    ["Last stable offset", count(log.last_stable)],
    ["Followers", Object.entries(log.follower_lag).map(([id, lag]) => `broker ${id} is ${count(lag)} behind`).join(", ") || "–"],
    [log.segment_count > segments.length ? "Newest segments" : "Segments", segments.length > 0 ? segments : "None until the first record"],
  ]);
}
