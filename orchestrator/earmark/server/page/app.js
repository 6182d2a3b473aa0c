// Each view has an address, and the address alone decides what is shown.
import { complete } from "./completion.js";
import { jobs } from "./jobs.js";
import { address, api, count, go, h, link, message, nameOf, session } from "./parts.js";
import { stop } from "./player.js";
import { result, scored, withWaveform } from "./sounds.js";
import { timeline } from "./timeline.js";

const PAGE = 25, LARGEST_UPLOAD = 2 ** 31;
const main = document.querySelector("main");
const [form, words, by, file, drop] = ["search", "words", "by", "file", "drop"].map((id) => document.getElementById(id));
let leaving = new AbortController(), dropped = null;

async function results(ask, heading, about) {
  const found = await ask(PAGE), list = h("ol.results", {}, found.hits.map(result));
  const more = h("button", { hidden: found.hits.length < PAGE }, "Show more");
  more.onclick = async () => {
    const shown = list.children.length, { hits } = await ask(shown + PAGE);
    list.append(...hits.slice(shown).map(result));
    more.hidden = hits.length < shown + PAGE;
    list.children[shown]?.focus();
  };
  if (!found.hits.length) return [message("Nothing fits", "Try fewer words, or leave out an exclusion.")];
  const remarks = Object.entries(found.substituted).map(([word, known]) => `“${known}” stands in for “${word}”.`);
  if (found.unknown.length) remarks.push(`Left out as unknown: ${found.unknown.join(", ")}.`);
  if (found.did_you_mean) remarks.push(`Did you mean ${found.did_you_mean}?`);
  return [heading, h("p.soft", {}, about, " ", remarks.join(" ")), list, more];
}

const legend = () => h("span", {}, h("span.description", {}, "A person's description"), " ", h("span.tag", {}, "the model's tag"));

async function browse() {
  const { tracks, described, words: known } = session.counts, clusters = await api("/clusters");
  const about = `${count(tracks, "track")}, ${described.toLocaleString("en")} described, ${count(known, "word")} learnt. `;
  return [
    h("h1", {}, `What “${session.archive}” holds`),
    h("p.soft", {}, about, clusters.length
      ? "These are its families of like sounds. Search above, or drop a file anywhere."
      : "Search its names above, or drop in a file to find sounds like it."),
    h("ul.clusters", {}, clusters.map((cluster) => {
      const card = h("li.sound"), [button, picture] = withWaveform(card, cluster.example);
      const name = cluster.words.join(", ") || "Unnamed";
      card.append(button, h("div", {}, h("div.title", {}, link("a", { cluster: cluster.number, name }, name)),
        h("div.facts", {}, count(cluster.tracks, "track"))), picture);
      return card;
    })),
  ];
}

async function heard(sound, signal) {
  if (sound.size > LARGEST_UPLOAD) throw new Error("It is larger than 2 GB, the limit. Index its folder instead.");
  const body = new FormData();
  body.append("files", sound);
  main.replaceChildren(message(`Listening to ${sound.name}…`, "A long recording takes a little while."));
  const [tagged] = session.counts.words ? await api("/tag", { top: 8 }, { body, signal }) : [];
  if (tagged?.error) throw new Error(`${sound.name} cannot be used: ${tagged.error}. Try another file.`);
  const tags = tagged?.tags.map((tag) => link("a.tag", { q: `"${tag.word}"` }, scored(tag))) ?? [];
  const heading = h("div", {}, h("h1", {}, sound.name),
    h("p.words", {}, tags, tagged && !tags.length && "It is unlike anything that was described."),
    tagged?.warning && h("p.bad", {}, `Note: ${tagged.warning}.`));
  return results((top) => api("/similar", { top }, { body, signal }), heading, "The sounds most like it. The file was not kept.");
}

function signIn() {
  const token = h("input", { type: "password", ariaLabel: "Token", required: true }), problem = h("span.bad", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const { access } = await api("/session", {}, { json: { token: token.value } });
    access === "none" ? (problem.textContent = "That token is not right.") : show();
  }
  return [message("This archive needs a token", "Ask whoever runs the server for one.",
    h("form.row", { onsubmit }, token, h("button.primary", {}, "Sign in")), problem)];
}

async function view(given, signal) {
  Object.assign(session, await api("/session"));
  if (session.access === "none") return signIn();
  if (given.view === "jobs") return jobs(signal);
  if (!session.counts?.tracks) {
    return [message("This archive is empty", "Index a folder of sounds, with a sheet that describes some of them.",
      link("a.button.primary", { view: "jobs" }, "Start a job"))];
  }
  if (given.view === "file" && dropped) return heard(dropped, signal);
  if (given.q) return results((top) => api("/search", { words: given.q, by: given.by, top }), h("h1", {}, given.q), legend());
  if (given.track) return timeline(encodeURIComponent(given.track), Math.max(0, Number(given.start) || 0));
  if (given.cluster) {
    const ask = (top) => api(`/clusters/${Number(given.cluster)}`, { top });
    return results(ask, h("h1", {}, given.name ?? "A family of sounds"), "The most typical come first.");
  }
  if (given.like) {
    const { path } = await api(`/tracks/${encodeURIComponent(given.like)}`), { like: tracks, start, end } = given;
    return results((top) => api("/similar", { tracks, start, end, top }), h("h1", {}, `Sounds like ${nameOf(path)}`), legend());
  }
  return browse();
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController()), given = Object.fromEntries(new URLSearchParams(location.search));
  stop();
  words.value = given.q ?? "";
  by.value = given.by ?? "both";
  main.ariaBusy = "true";
  if (!main.children.length) main.append(message("Loading…", ""));
  const parts = await view(given, signal).catch((error) => [
    error.error === "UnknownWordsError"
      ? message("No such words here", error.message.split(/\nDid you/)[0], error.suggestions.map((q) => link("a.button", { q, by: given.by }, q)), link("a.button", {}, "Browse instead"))
      : message("That did not work", error.message, h("button", { onclick: show }, "Try again")),
  ]);
  if (signal.aborted) return;
  main.replaceChildren(...parts.filter(Boolean));
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent} · Earmark`;
}

function hear(sound) {
  dropped = sound;
  if (sound) go("/?view=file");
}

form.onsubmit = (event) => {
  event.preventDefault();
  words.blur();
  go(address("/", { q: words.value.trim(), by: by.value === "both" ? null : by.value }));
};
by.onchange = () => words.value && form.requestSubmit();
document.getElementById("choose").onclick = () => file.click();
file.onchange = () => {
  hear(file.files[0]);
  file.value = "";
};
document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='/']:not([download])");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(anchor.href);
  scrollTo(0, 0);
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  words.focus();
  words.select();
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  drop.hidden = false;
});
document.addEventListener("dragleave", (event) => (drop.hidden ||= !event.relatedTarget));
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  drop.hidden = true;
  hear(event.dataTransfer.files[0]);
});
addEventListener("popstate", show);
complete(words, document.getElementById("completions"));
show();
