import { action, call, live } from "./api.js";
import { badge, card, choice, count, empty, field, h, heading, table } from "./dom.js";

/** @param {Cluster} cluster */
export function faultsPage(cluster) {
  if (!cluster.dev) return [heading("Faults"), empty("This broker does not break on request", "Faults are for development.", "klamm dev --brokers 3")];
  const reset = action("Reset everything", async () =>
    confirm("Delete every topic, group and setting, and start a new cluster?") && call("reset", "POST").then(() => "This is a new cluster."));
  return [
    heading("Faults", reset),
    card("Rules", live(() => call("faults"), rules), action("Clear all", () => call("faults", "DELETE").then(() => "Nothing is broken any more."))),
    newRule(cluster),
    pose(),
  ];
}

/** @param {{rules: Rule[], pose: string}} faults */
function rules({ rules, pose }) {
  const posing = pose && h("div", "note", badge(`posing as Kafka ${pose}`, "warn"));
  if (rules.length === 0) return [empty("No rules", "Add one below, or from a test.", "klamm fault add lose-reply --api Produce --times 1"), posing];
  const any = (/** @type {string | number | undefined} */ value) => value ?? h("span", "dim", "any");
  return [table(rules, [
    ["Action", (r) => [badge(r.action, r.hits === r.times ? "dim" : "bad"), r.error, r.delay_ms && `${count(r.delay_ms)} ms`]],
    ["API", (r) => any(r.api)],
    ["Client", (r) => any(r.client)],
    ["Topic", (r) => any(r.topic)],
    ["Broker", (r) => any(r.broker)],
    ["Chance", (r) => r.chance ?? 1, "number"],
    ["Hits", (r) => [count(r.hits), r.times && ` of ${count(r.times)}`], "number"],
    ["", (r) => action("Remove", () => call(`faults/${r.id}`, "DELETE").then(() => "The rule is removed.")), "number"],
  ]), posing];
}

/** @param {Cluster} cluster */
function newRule(cluster) {
  const text = (/** @type {string} */ name, placeholder = "any", value = "") => h("input", { name, placeholder, value });
  const number = (/** @type {string} */ name, placeholder = "", value = "") => h("input", { name, type: "number", min: "0", step: "any", placeholder, value });
  const kind = choice("action", [
    ["error", "Answer an error"], ["delay", "Delay"], ["disconnect", "Disconnect"], ["lose-reply", "Apply, and lose the reply"], ["stall", "Stall a follower"],
  ]);
  const broker = choice("broker", [["", "any"], ...cluster.brokers.map((b) => /** @type {[string, string]} */ ([String(b.id), String(b.id)]))]);
  const fields = {
    action: field("Action", kind),
    error: field("Error", text("error", "", "NOT_ENOUGH_REPLICAS")),
    delay_ms: field("Delay in ms", number("delay_ms", "", "1000")),
    api: field("API", text("api", "any", "Produce")),
    client: field("Client id", text("client")),
    topic: field("Topic", text("topic")),
    broker: field("Broker", broker),
    times: field("Times", number("times", "no limit")),
    chance: field("Chance, from 0 to 1", number("chance", "always")),
    seed: field("Seed", number("seed", "0")),
  };
  kind.onchange = () => {
    for (const [name, label] of Object.entries(fields)) label.hidden = kind.value === "stall" && name !== "action" && name !== "broker";
    fields.error.hidden = kind.value !== "error";
    fields.delay_ms.hidden = kind.value !== "delay";
  };
  fields.delay_ms.hidden = true;
  const add = action("Add the rule", async () => {
    const inputs = Object.values(fields).filter((label) => !label.hidden).map((label) => /** @type {HTMLInputElement} */ (label.control));
    const valueOf = (/** @type {HTMLInputElement} */ input) => (input.type === "number" || input.name === "broker" ? Number(input.value) : input.value);
    await call("faults", "POST", Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)])));
    return "The rule is in force.";
  }, "primary");
  return card("New rule", h("div", "body fields", Object.values(fields)), add);
}

function pose() {
  const release = choice("release", [["", "Kafka 4.4"], ...["4.0", "3.9", "3.3", "2.8", "2.1", "1.0", "0.11.0", "0.10.2"].map((v) => /** @type {[string, string]} */ ([v, `Kafka ${v}`]))]);
  const apply = action("Pose", () => call("pose", "POST", { release: release.value }).then(() => "New connections see that release."));
  return card("Pose as an older Kafka", h("div", "body dim", "Clients are offered only the APIs and versions that the release had."), release, apply);
}
