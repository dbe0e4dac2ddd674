// Everything on a page is built here. A string always becomes a text node, so no user's text can be markup.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or only the class
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  fill(element, children.flat());
  return element;
}

/** @param {Element} element @param {Child | Child[]} children */
export function fill(element, children) {
  const shown = [children].flat().filter((child) => child || child === 0);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
}

/** @param {number} n is negative if it is unknown */
export const count = (n) => (n < 0 ? "–" : n.toLocaleString("en"));

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return `${today ? "" : date.toLocaleDateString("sv") + " "}${date.toLocaleTimeString("sv")}.${String(date.getMilliseconds()).padStart(3, "0")}`;
}

/** @param {Child} text @param {"good" | "warn" | "bad" | "dim"} tone */
export const badge = (text, tone = "dim") => h("span", `badge ${tone}`, text);

/** @param {string} page @param {string} name */
export const link = (page, name) => h("a", { href: `#/${page}/${encodeURIComponent(name)}` }, name);

/** @param {string} text */
export const clipped = (text) => h("span", { className: "clip mono", title: text }, text);

/** @param {Child | Child[]} title @param {Child[]} tools */
export const heading = (title, ...tools) => h("header", {}, h("h1", {}, title), tools);

/** @param {string} title @param {Child | Child[]} content @param {Child[]} tools */
export const card = (title, content, ...tools) => h("section", "card", h("div", "bar", h("h2", {}, title), tools), content);

/** @param {string} title @param {string} advice @param {string} [command] */
export const empty = (title, advice, command) => h("div", "empty", h("strong", {}, title), h("div", {}, advice), command && h("code", {}, command));

/** @param {[name: string, value: Child, tone?: string | false][]} all */
export const figures = (all) => h("div", "figures", all.map(([name, value, tone]) => h("div", "card", h("span", "dim", name), h("strong", tone || "", value))));

/** @param {[name: string, value: Child | Child[]][]} all */
export const facts = (all) => h("dl", {}, all.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @param {string} name @param {HTMLElement} input @param {string} [className] */
export const field = (name, input, className = "") => h("label", className, name, input);

/** @param {string} name @param {[value: string, text: string][]} options */
export const choice = (name, options) => h("select", { name, ariaLabel: name }, options.map(([value, text]) => h("option", { value }, text)));

/**
 * @template Row
 * @typedef {object} Details what a click on a row shows
 * @property {Set<string>} open outlasts the table, which is made anew when its rows change
 * @property {(row: Row) => string} key
 * @property {(row: Row) => Child} show
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[title: string, cell: (row: Row) => Child | Child[], className?: string][]} columns
 * @param {Details<Row>} [details]
 */
export function table(rows, columns, details) {
  const body = h("tbody");
  for (const row of rows) {
    const line = body.appendChild(h("tr", {}, columns.map(([, cell, className]) => h("td", className ?? "", cell(row)))));
    if (details) makeOpenable(line, details.open, details.key(row), () => h("tr", "detail", h("td", { colSpan: columns.length }, details.show(row))));
  }
  return h("div", "scroll", h("table", {}, h("thead", {}, h("tr", {}, columns.map(([title, , className]) => h("th", className?.replace("mono", "") ?? "", title)))), body));
}

/** @param {HTMLElement} line @param {Set<string>} open @param {string} key @param {() => HTMLElement} detail */
function makeOpenable(line, open, key, detail) {
  const show = () => {
    if (line.ariaExpanded === "true") line.nextElementSibling?.remove();
    line.ariaExpanded = String(open.has(key));
    if (open.has(key)) line.after(detail());
  };
  line.className = "opens";
  line.tabIndex = 0;
  line.onkeydown = (event) => void (event.key === "Enter" && event.target === line && line.click());
  line.onclick = (event) => {
    if (event.target instanceof HTMLButtonElement) return;
    if (!open.delete(key)) open.add(key);
    show();
  };
  show();
}
