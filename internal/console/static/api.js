import { empty, fill, h } from "./dom.js";

const pollMillis = 1000;

/**
 * @param {string} path below /api/
 * @param {string} [method]
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(path, method = "GET", body = undefined) {
  // From the origin alone, since the page's own address may hold a login, which fetch refuses.
  const response = await fetch(`${location.origin}/api/${path}`, { method, body: JSON.stringify(body) }).catch(() => {
    throw new Error("Klamm does not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Has every live part of the page ask again now. */
export const refresh = () => void document.dispatchEvent(new Event("refresh"));

/**
 * Runs a step now, each second and at each refresh, one at a time, for as long as the element is on the page.
 * @param {Element} element
 * @param {() => Promise<void>} step
 */
export async function poll(element, step) {
  do {
    const waiting = new AbortController();
    const next = new Promise((resolve) => {
      document.addEventListener("refresh", resolve, { signal: waiting.signal });
      setTimeout(resolve, pollMillis);
    });
    if (!document.hidden) await step();
    await next;
    waiting.abort();
  } while (element.isConnected);
}

/**
 * Returns an element that follows an answer. It is drawn anew only when that changes, so text can be selected.
 * @template Answer
 * @param {() => Promise<Answer>} ask
 * @param {(answer: Answer) => import("./dom.js").Child | import("./dom.js").Child[]} draw
 */
export function live(ask, draw) {
  const element = h("div");
  let shown = "";
  void poll(element, async () => {
    try {
      const answer = await ask();
      if (shown !== (shown = JSON.stringify(answer))) fill(element, draw(answer));
    } catch (error) {
      if (shown !== (shown = messageOf(error))) fill(element, empty("Nothing to show", shown));
    }
  });
  return element;
}

let toastTimer = 0;

/** @param {string} text @param {string} tone */
function toast(text, tone) {
  const element = document.getElementById("toast") ?? h("div");
  element.textContent = text;
  element.className = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), tone === "bad" ? 10000 : 3000);
}

/**
 * Returns a button that does something, and then tells how it went.
 * @param {string} label
 * @param {() => Promise<string | false>} act returns what to say, or false if it did nothing
 * @param {string} [className]
 */
export function action(label, act, className = "") {
  const button = h("button", { type: "button", className }, label);
  button.onclick = async () => {
    button.disabled = true;
    await act().then((said) => said && toast(said, "good"), (error) => toast(messageOf(error), "bad"));
    button.disabled = false;
    refresh();
  };
  return button;
}

/** @param {string} label @param {string} path @param {string} said @param {object} [body] */
export const post = (label, path, said, body) => action(label, () => call(path, "POST", body).then(() => said));
