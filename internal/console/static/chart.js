import { count } from "./dom.js";

const [width, height, left, right, top, bottom] = [1000, 170, 56, 12, 12, 24];

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Draws values over time, with the newest at the right. @param {{time: number, value: number}[]} samples @param {string} label */
export function chart(samples, label) {
  const now = samples.at(-1)?.time ?? 0;
  const seconds = [20, 60, 120, 300, 600].find((span) => now - samples[0].time <= span * 1000) ?? 600;
  const highest = Math.max(2, ...samples.map((s) => s.value));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const most = Math.ceil(highest / unit / 2) * 2 * unit;
  const x = (/** @type {number} */ age) => width - right - (age / seconds) * (width - left - right);
  const y = (/** @type {number} */ value) => height - bottom - (value / most) * (height - top - bottom);
  const shown = samples.filter((s) => now - s.time <= seconds * 1000);
  const points = shown.map((s) => `${x((now - s.time) / 1000)},${y(s.value)}`).join(" ");
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ...[0, most / 2, most].flatMap((value) => [
      svg("line", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, count(value)),
    ]),
    ...[seconds, seconds / 2, 0].map((age, i) =>
      svg("text", { x: x(age), y: height - 5, "text-anchor": ["start", "middle", "end"][i] }, age ? `${age} s ago` : "now")),
    svg("polygon", { points: `${x((now - shown[0].time) / 1000)},${y(0)} ${points} ${x(0)},${y(0)}` }),
    svg("polyline", { points }));
}
