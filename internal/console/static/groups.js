import { call, live, post } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, clipped, clock, count, empty, figures, fill, h, heading, link, table } from "./dom.js";
import { bootstrap, listPage } from "./lists.js";

const maxSamples = 600;

/** @param {string} state */
const stateBadge = (state) => badge(state, state === "Stable" ? "good" : state === "Empty" ? "dim" : "warn");

/** @param {Cluster} cluster */
export function groupsPage(cluster) {
  const none = empty("No groups yet", "A group appears when its first consumer joins.", `kcat -b ${bootstrap(cluster)} -G readers -o beginning greetings`);
  return listPage("Groups", "groups", none, (/** @type {GroupRow[]} */ groups) => table(groups, [
    ["Group", (g) => link("groups", g.name)],
    ["State", (g) => stateBadge(g.state)],
    ["Protocol", (g) => g.type],
    ["Members", (g) => count(g.members), "number"],
    ["Lag", (g) => count(g.lag), "number"],
  ]));
}

/** @param {Cluster} cluster @param {string} name */
export function groupPage(cluster, name) {
  const path = `groups/${encodeURIComponent(name)}`;
  /** @type {{time: number, value: number}[]} */
  let samples = [];
  const overTime = h("div", "body");
  const ask = async () => {
    const group = await call(path);
    samples = [...samples.slice(1 - maxSamples), { time: Date.now(), value: group.lag }];
    fill(overTime, chart(samples, "The group's lag over time"));
    return group;
  };
  return [
    heading([h("a", { href: "#/groups" }, "Groups / "), name], cluster.dev && post("Force a rebalance", `${path}/rebalance`, "The group is rebalancing.")),
    live(ask, (/** @type {Group} */ g) => [
      figures([["State", g.state], ["Members", count(g.members.length)], ["Lag", count(g.lag)], ["Protocol", g.type]]),
      card("Lag", overTime, h("span", "dim", "since this page was opened")),
      card("Members", members(g), g.assignor && badge(g.assignor)),
      card("Partitions", positions(g)),
      card("Rebalances", rebalances(g)),
    ]),
  ];
}

/** @param {Group} g */
function members(g) {
  if (g.members.length === 0) return empty("No members", "Its offsets are kept for the next consumer.");
  /** @param {Group["members"][0]} m */
  const assignment = (m) => Object.entries(m.assignment).map(([topic, partitions]) => h("div", {}, link("topics", topic), ` ${partitions.join(", ")}`));
  return table(g.members, [
    ["Member", (m) => clipped(m.id)],
    ["Client", (m) => m.client],
    ["Host", (m) => m.host.replace(/^\//, "")],
    ["Assignment", (m) => (assignment(m).length > 0 ? assignment(m) : g.consumes && badge("no partitions", "warn"))],
  ]);
}

/** @param {Group} g */
function positions(g) {
  if (g.partitions.length === 0) return empty("No partitions", "The group has none assigned, and has committed nothing.");
  return table(g.partitions, [
    ["Topic", (p) => link("topics", p.topic)],
    ["Partition", (p) => p.partition],
    ["Member", (p) => (p.member ? clipped(p.member) : "–")],
    ["Committed", (p) => count(p.committed), "number"],
    ["End", (p) => count(p.end), "number"],
    ["Lag", (p) => count(p.lag), "number"],
  ]);
}

/** @param {Group} g */
function rebalances(g) {
  if (g.rebalances.length === 0) return empty("No rebalances", "There was none since this broker became the group's coordinator.");
  return table(g.rebalances.toReversed(), [
    ["Time", (r) => clock(r.time), "tight mono"],
    ["Ends generation", (r) => r.generation, "tight"],
    ["Reason", (r) => [r.reason, r.client_reason && h("span", "dim", ` (${r.client_reason})`)]],
    ["Member", (r) => r.member && clipped(r.member)],
  ]);
}
