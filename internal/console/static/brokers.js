import { call, live, post } from "./api.js";
import { badge, card, count, figures, h, heading, table } from "./dom.js";
import { hintList } from "./hints.js";

/** @param {Cluster} cluster */
export function brokersPage(cluster) {
  return [
    heading("Brokers", h("span", "dim mono", `cluster ${cluster.id}`)),
    live(() => call("cluster"), draw),
    live(() => call("hints"), (/** @type {Hint[]} */ hints) => hints.length > 0 && card("Latest hints", hintList(hints.slice(0, 3)))),
  ];
}

/** @param {Cluster} cluster */
function draw(cluster) {
  const running = cluster.brokers.filter((b) => b.state === "live").length;
  return [
    figures([
      ["Live brokers", `${running} of ${cluster.brokers.length}`, running < cluster.brokers.length && "warn"],
      ["Topics", count(cluster.topics)],
      ["Partitions", count(cluster.partitions)],
      ["Under-replicated", count(cluster.under_replicated), cluster.under_replicated > 0 && "warn"],
      ["Offline", count(cluster.offline), cluster.offline > 0 && "bad"],
    ]),
    h("section", "card", table(cluster.brokers, [
      ["Broker", (b) => b.id, "tight"],
      ["State", (b) => [badge(b.state, b.state === "live" ? "good" : "bad"), b.id === cluster.controller && badge("controller")]],
      ["Listeners", (b) => b.listeners.map((listener) => h("div", "mono", listener))],
      ["Rack", (b) => b.rack || "–"],
      ["Leads", (b) => count(b.leads), "number"],
      ["Replicas", (b) => count(b.replicas), "number"],
      ["", (b) => cluster.dev && controls(b), "number"],
    ])),
  ];
}

/** @param {Broker} b */
function controls({ id, state }) {
  if (state === "stopped") return post("Start", `brokers/${id}/restart`, `Broker ${id} is back.`);
  return [
    post("Stop", `brokers/${id}/stop`, `Broker ${id} has stopped.`),
    post("Crash", `brokers/${id}/crash`, `Broker ${id} has crashed.`),
    post("Restart", `brokers/${id}/restart`, `Broker ${id} has restarted.`),
  ];
}
