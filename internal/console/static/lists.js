import { call, live, refresh } from "./api.js";
import { count, empty, h, heading } from "./dom.js";

/**
 * A page with a list that can be narrowed by name.
 * @template Item
 * @param {string} title
 * @param {string} path
 * @param {HTMLElement} none is shown while there is nothing to list
 * @param {(items: Item[]) => HTMLElement} draw
 */
export function listPage(title, path, none, draw) {
  const filter = h("input", { type: "search", placeholder: "Filter by name", ariaLabel: "Filter by name", oninput: refresh });
  const ask = async () => ({ q: filter.value, ...(await call(`${path}?q=${encodeURIComponent(filter.value)}`)) });
  return [
    heading(title, filter),
    h("section", "card", live(ask, ({ q, total, items }) => {
      if (total === 0) return q ? empty("No match", "No name holds that text.") : none;
      return [draw(items), total > items.length && h("div", "note", `The first ${count(items.length)} of ${count(total)}. Filter to see others.`)];
    })),
  ];
}

/** @param {Cluster} cluster */
export const bootstrap = (cluster) => cluster.brokers[0]?.listeners[0]?.replace(/.*:\/\//, "").replace(/^:/, `${location.hostname}:`) ?? "localhost:9092";
