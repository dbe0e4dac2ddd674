import { call, live } from "./api.js";
import { badge, clock, empty, h, heading } from "./dom.js";

export function hintsPage() {
  const none = empty("Nothing looks wrong",
    "Klamm watches for unreachable addresses, skipped records, dead and idle members, open transactions and oversized batches.");
  return [heading("Hints"), h("section", "card", live(() => call("hints"), (hints) => (hints.length > 0 ? hintList(hints) : none)))];
}

/** @param {Hint[]} hints */
export function hintList(hints) {
  return hints.map((hint) => h("article", "hint",
    badge(hint.kind.replaceAll("-", " "), "warn"), h("span", "dim", " ", clock(hint.time).slice(0, -4)),
    h("p", {}, hint.problem), h("p", "dim", h("b", {}, "Fix: "), hint.fix)));
}
