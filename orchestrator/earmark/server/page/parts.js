// What every view uses: the API, and making elements. Text only ever goes in as text.

export const session = {};

export function address(path, given = {}) {
  const query = new URLSearchParams(Object.entries(given).filter(([, value]) => value != null && value !== ""));
  return query.size ? `${path}?${query}` : path;
}

export async function api(path, given, { method, json, body, signal } = {}) {
  let reply;
  try {
    reply = await fetch(address(`/api${path}`, given), {
      method: method ?? (json || body ? "POST" : "GET"),
      headers: json ? { "Content-Type": "application/json" } : {},
      body: json ? JSON.stringify(json) : body,
      signal,
    });
  } catch {
    throw new Error("The server cannot be reached. Check that `earmark serve` is running.");
  }
  const found = await reply.json().catch(() => null);
  if (!reply.ok) throw Object.assign(new Error(`The server answered ${reply.status}. Try again.`), found);
  return found;
}

/** h("a.button", { href }, "text") */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const link = (name, given, ...children) => h(name, { href: address("/", given) }, ...children);
export const message = (title, text, ...more) =>
  h("div.message", {}, h("h1", {}, title), h("p", {}, text), h("div.row", {}, ...more));
export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;
export const nameOf = (path) => path.split(/[\\/]/).pop();
export const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

export function clock(seconds) {
  const tenths = Math.round(seconds * 10), minutes = Math.floor(tenths / 600);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${start}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

let fading;
export function notify(text) {
  const notice = document.getElementById("notice");
  notice.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => (notice.textContent = ""), 8000);
}

export function go(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
