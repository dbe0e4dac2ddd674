import { call, live, refresh } from "./api.js";
import { badge, card, choice, clipped, clock, count, empty, facts, fill, h, heading, table } from "./dom.js";
import { bootstrap } from "./lists.js";

/** @param {Cluster} cluster */
export function requestsPage(cluster) {
  const client = choice("client", [["", "All clients"]]);
  const routine = h("input", { type: "checkbox", onchange: refresh });
  const paused = h("input", { type: "checkbox" });
  const open = new Set();
  /** @type {{requests: SeenRequest[], skipped: number} | undefined} */
  let last;
  client.onchange = refresh;

  const ask = async () => {
    if (paused.checked && last) return last;
    /** @type {{clients: {id: string, skipped: number}[], requests: SeenRequest[]}} */
    const { clients, requests } = await call(`requests?routine=${routine.checked}${client.value}`);
    offer(client, clients.map((c) => c.id));
    return (last = { requests, skipped: clients.reduce((sum, c) => sum + c.skipped, 0) });
  };
  const list = live(ask, ({ requests, skipped }) => [
    requests.length > 0 ? requestTable(requests, open) : empty("No requests yet", "They appear here, decoded, as clients send them.", `kcat -b ${bootstrap(cluster)} -L`),
    skipped > 0 && h("div", "note", `${count(skipped)} requests of busy clients were not recorded.`),
  ]);
  return [heading("Requests"), card("Timeline", list, h("label", {}, routine, " Heartbeats and empty fetches"), h("label", {}, paused, " Pause"), client)];
}

/** Changes the options only when it must, since that closes an open list. @param {HTMLSelectElement} select @param {string[]} ids */
function offer(select, ids) {
  const chosen = select.value;
  const options = ids.map((id) => h("option", { value: `&client=${encodeURIComponent(id)}` }, id || "(no client id)"));
  if (options.map((o) => o.value).join() === [...select.options].slice(1).map((o) => o.value).join()) return;
  fill(select, [select.options[0], ...options]);
  select.value = chosen;
}

/** @param {SeenRequest[]} requests @param {Set<string>} open */
function requestTable(requests, open) {
  /** @param {SeenRequest} r */
  const outcome = (r) => (r.waiting ? badge("waiting", "warn") : (r.errors?.map((name) => badge(name, "bad")) ?? badge("ok", "good")));
  return table(requests, [
    ["Time", (r) => clock(r.time), "tight mono"],
    ["Client", (r) => clipped(r.client)],
    ["Broker", (r) => r.broker, "tight"],
    ["API", (r) => [r.api, h("span", "dim", ` v${r.version}`)], "tight"],
    ["Request", (r) => r.request, "line mono"],
    ["Outcome", outcome, "tight"],
    ["ms", (r) => !r.waiting && r.ms.toFixed(2), "number"],
  ], {
    open,
    key: (r) => String(r.sequence),
    show: (r) => facts([["From", r.address], ["Request", h("pre", {}, r.request)], ["Response", h("pre", {}, r.response)]]),
  });
}
