import { action, call, messageOf, poll, refresh } from "./api.js";
import { badge, card, choice, clipped, clock, empty, facts, field, fill, h, size, table } from "./dom.js";

const pageSize = 50;

/** @param {Content} content */
const bytesOf = ({ text, base64 }) => (text === undefined ? Uint8Array.from(atob(base64 ?? ""), (c) => c.charCodeAt(0)) : new TextEncoder().encode(text));

/** Indents JSON without parsing its numbers, which would round large ones. @param {string} text */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = (/** @type {number} */ step) => "\n" + "  ".repeat(Math.min((depth += step), 40));
  return text.replace(/"(?:\\.|[^"\\])*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + newline(1);
    if (token === "}" || token === "]") return newline(-1) + token;
    if (token === ",") return token + newline(0);
    return token === ":" ? ": " : token.trim();
  });
}

/** Bytes that are not UTF-8 are always shown in hex. @param {Content | null} content @param {string} format */
function render(content, format) {
  if (!content) return "null";
  const more = content.cut ? ` … (${size(content.size)} in all)` : "";
  if (format === "hex" || content.text === undefined) return Array.from(bytesOf(content), (b) => b.toString(16).padStart(2, "0")).join(" ") + more;
  return (format === "json" ? indented(content.text) : content.text) + more;
}

/** @param {KafkaRecord[]} records @param {string} format @param {Set<string>} open */
function recordTable(records, format, open) {
  const isMarker = (/** @type {KafkaRecord} */ r) => r.transaction === "commit" || r.transaction === "abort";
  const text = (/** @type {Content | null} */ content) => (content ? render(content, format).slice(0, 500) : h("span", "dim", "null"));
  return table(records, [
    ["Partition", (r) => r.partition, "tight"],
    ["Offset", (r) => r.offset, "number"],
    ["Time", (r) => clock(r.timestamp), "tight mono"],
    ["Key", (r) => !isMarker(r) && (r.key ? clipped(render(r.key, format).slice(0, 200)) : text(null)), "mono"],
    ["Value", (r) => (isMarker(r) ? badge(`transaction: ${r.transaction}`, r.transaction === "commit" ? "good" : "bad") : text(r.value)), "line mono"],
  ], {
    open,
    key: (r) => `${r.partition}@${r.offset}`,
    show: (r) => facts([
      ["Key", h("pre", {}, render(r.key, format))],
      ["Value", h("pre", {}, render(r.value, format))],
      ["Headers", r.headers.length > 0 ? r.headers.map((header) => h("pre", {}, `${header.key}: ${render(header.value, format)}`)) : "None"],
    ]),
  });
}

/** @param {string} path of the topic @param {string} example is a command that writes to it */
export function recordBrowser(path, example) {
  const mode = choice("from", [["end", "Live tail"], ["start", "From the start"], ["offset", "From an offset"], ["time", "From a time"]]);
  const offset = h("input", { type: "number", min: "0", value: "0", name: "offset", ariaLabel: "Offset", hidden: true });
  const time = h("input", { type: "datetime-local", step: "1", name: "time", ariaLabel: "Time", hidden: true });
  const partition = h("input", { type: "number", min: "0", placeholder: "All partitions", name: "partition", ariaLabel: "Partition" });
  const format = choice("format", [["text", "Text"], ["json", "JSON"], ["hex", "Hex"]]);
  const list = h("div", "records");
  const open = new Set();
  let from = "end";
  let shown = "";

  const seek = () => {
    offset.hidden = mode.value !== "offset";
    time.hidden = mode.value !== "time";
    from = { offset: offset.value || "0", time: new Date(time.value || 0).toISOString() }[mode.value] ?? mode.value;
    refresh();
  };
  mode.onchange = offset.oninput = time.oninput = partition.oninput = seek;
  format.onchange = refresh;

  /** @param {{records: KafkaRecord[], next: string, elsewhere: number}} answer */
  const draw = ({ records, next, elsewhere }) => [
    records.length > 0
      ? recordTable(from === "end" ? records.toReversed() : records, format.value, open)
      : empty("No records here", from === "end" ? "New ones appear as they are written." : "There are none from this position on.", example),
    from !== "end" && records.length === pageSize && h("div", "note", action("Next page", async () => ((from = next), false))),
    elsewhere > 0 && h("div", "note", `${elsewhere} partitions are left out: no broker of this process can serve them now.`),
  ];
  void poll(list, async () => {
    try {
      const answer = await call(`${path}/records?${new URLSearchParams({ from, partition: partition.value, limit: String(pageSize) })}`);
      if (shown !== (shown = JSON.stringify([answer, from, format.value]))) fill(list, draw(answer));
    } catch (error) {
      fill(list, empty("Cannot read the records", (shown = messageOf(error))));
    }
  });
  return card("Records", list, partition, mode, offset, time, format);
}

/** @param {string} path of the topic */
export function producer(path) {
  const key = h("input", { name: "key", placeholder: "null" });
  const partition = h("input", { name: "to", type: "number", min: "0", placeholder: "By the key" });
  const value = h("textarea", { name: "value", rows: 3 });
  const headers = h("textarea", { name: "headers", rows: 1, placeholder: "name: value, one on each line" });
  const tombstone = h("input", { type: "checkbox" });
  const send = action("Produce", async () => {
    const stored = await call(`${path}/records`, "POST", {
      partition: partition.value ? Number(partition.value) : null,
      key: key.value || null,
      value: tombstone.checked ? null : value.value,
      headers: headers.value.split("\n").filter((line) => line.trim()).map((line) => {
        const [name, ...rest] = line.split(":");
        return { key: name.trim(), value: rest.join(":").trim() };
      }),
    });
    return `Stored in partition ${stored.partition}, at offset ${stored.offset}.`;
  }, "primary");
  const fields = h("div", "body fields", field("Key", key), field("Partition", partition), field("Value", value, "wide"), field("Headers", headers, "wide"));
  return card("Produce a record", fields, h("label", {}, tombstone, " Null value"), send);
}
