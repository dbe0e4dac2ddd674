import { call, live, messageOf, refresh } from "./api.js";
import { brokersPage } from "./brokers.js";
import { badge, empty, fill, h } from "./dom.js";
import { faultsPage } from "./faults.js";
import { groupPage, groupsPage } from "./groups.js";
import { hintsPage } from "./hints.js";
import { requestsPage } from "./requests.js";
import { topicPage, topicsPage } from "./topics.js";

/** @typedef {(cluster: Cluster, name: string) => import("./dom.js").Child[]} Page */

/** @type {Record<string, {title: string, list: Page, one?: Page}>} */
const pages = {
  "": { title: "Brokers", list: brokersPage },
  topics: { title: "Topics", list: topicsPage, one: topicPage },
  groups: { title: "Groups", list: groupsPage, one: groupPage },
  requests: { title: "Requests", list: requestsPage },
  hints: { title: "Hints", list: hintsPage },
  faults: { title: "Faults", list: faultsPage },
};

function route() {
  const [, section = "", name = ""] = location.hash.split("/");
  return { section: Object.hasOwn(pages, section) ? section : "", name };
}

async function show() {
  const main = document.querySelector("main") ?? h("main");
  try {
    const cluster = await call("cluster");
    const { section, name } = route();
    const { title, list, one } = pages[section];
    document.title = `${decodeURIComponent(name) || title} · Klamm`;
    fill(main, (name && one ? one : list)(cluster, decodeURIComponent(name)));
  } catch (error) {
    fill(main, empty("Nothing to show", messageOf(error)));
  }
  refresh();
}

async function navigation() {
  const { hints, dev } = await call("cluster").catch(() => ({ hints: 0, dev: false }));
  return { hints, dev, current: route().section };
}

document.querySelector("nav")?.append(live(navigation, ({ hints, dev, current }) =>
  Object.entries(pages).filter(([section]) => dev || section !== "faults").map(([section, { title }]) =>
    h("a", { href: `#/${section}`, ariaCurrent: section === current ? "page" : null }, title, section === "hints" && hints > 0 && badge(hints, "warn")))));

const root = document.documentElement.dataset;
root.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme")?.addEventListener("click", () => {
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.theme = dark ? "light" : "dark"));
});

addEventListener("hashchange", show);
document.addEventListener("visibilitychange", refresh);
void show();
