// One result: its waveform, its description and its tags.
import { api, bytesOf, clock, h, link, nameOf, notify, session } from "./parts.js";
import { play, toggle } from "./player.js";

const SHOWN = 40; // seconds of a long track that a waveform covers
const COLUMNS = 160;

// Pictures and tags cost a decoding each, so they wait until they are nearly in view.
const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) {
      watcher.unobserve(target);
      target.fill();
    }
  }
}, { rootMargin: "200px" });

/** Make an element playable, with a button and a picture of from..to to lay out within it. */
export function playable(element, hit, from, to) {
  const head = h("div.head", { hidden: true }), picture = h("div.picture", {}, head);
  element.sound = { track: hit.track, start: hit.start, from, to, head };
  element.tabIndex = -1;
  picture.onclick = (event) => {
    const { left, width } = picture.getBoundingClientRect();
    play(element, from + ((event.clientX - left) / width) * (to - from));
    element.focus();
  };
  const ariaLabel = `Play or pause ${nameOf(hit.path)}`;
  return [h("button.play", { ariaLabel, onclick: () => toggle(element) }), picture];
}

export function withWaveform(element, hit, more = () => {}) {
  const shown = SHOWN / session.expansion;
  const from = Math.max(0, Math.min(hit.start - shown / 3, hit.seconds - shown));
  const to = Math.min(hit.seconds, from + shown), share = (time) => (100 * (time - from)) / (to - from);
  const [button, picture] = playable(element, hit, from, to);
  element.fill = async () => {
    try {
      more();
      const { levels } = await api(`/tracks/${hit.track}/waveform`, { start: from, end: to, columns: COLUMNS });
      const [left, right] = [share(hit.start), Math.max(0, 100 - share(hit.end))];
      const marked = bars(bytesOf(levels), "hit"), mark = h("div.mark", { hidden: left + right < 1 });
      marked.style.clipPath = `inset(0 ${right}% 0 ${left}%)`;
      Object.assign(mark.style, { left: `${left}%`, right: `${right}%` });
      picture.prepend(mark, bars(bytesOf(levels)), marked);
    } catch (error) {
      picture.append(h("span.facts", {}, error.message));
    }
  };
  watcher.observe(element);
  return [button, picture];
}

function bars(peaks, ...classes) {
  const [svg, path] = ["svg", "path"].map((name) => document.createElementNS("http://www.w3.org/2000/svg", name));
  svg.setAttribute("viewBox", `0 -270 ${peaks.length} 540`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.classList.add("bars", ...classes);
  path.setAttribute("d", [...peaks].map((peak, n) => `M${n} ${-peak - 5}h.7v${2 * peak + 10}h-.7z`).join(""));
  svg.append(path);
  return svg;
}

export const scored = (tag) => [tag.word, h("small", {}, tag.score.toFixed(2))];

/** A track's description, which can be corrected, beside the model's tags, which can be accepted. */
export function wordsOf(track) {
  const line = h("div.words"), disabled = session.access !== "write";
  let tags = [];

  /** Make a change, then show the description as it now stands, which a colleague may have added to. */
  async function change(path, method, json) {
    try {
      await api(path, {}, { method, json: { path: track.path, ...json } });
      notify("Saved. The model learns from it at the next index job.");
    } catch (error) {
      notify(`Not saved. ${error.message}`);
      await refresh();
      return;
    }
    await refresh();
    show().focus();
  }

  async function refresh() {
    track.description = (await api(`/tracks/${track.track}`, { path: track.path }).catch(() => track)).description;
  }

  const save = (words) => change("/description", "PUT", { words, replaces: track.description ?? "" });
  const accept = (words) => change("/labels", "POST", { words });

  function edit() {
    const input = h("input", { value: track.description ?? "", ariaLabel: "Description", placeholder: "Enter saves, Escape cancels" });
    input.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) save(input.value.trim());
      if (key === "Escape") show().focus();
    };
    line.replaceChildren(input);
    input.select();
    input.focus();
  }

  function show() {
    const said = track.description || "", known = ` ${said.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ")} `;
    const description = h(said ? "button.description" : "button.description.none",
      { disabled, onclick: edit, title: disabled ? "A person's description" : "A person's description. Click to correct it." },
      said.length > 160 ? `${said.slice(0, 157)}…` : said || (disabled ? "Undescribed" : "Describe…"));
    line.replaceChildren(description, ...tags.filter((tag) => !known.includes(` ${tag.word.toLowerCase()} `)).map((tag) =>
      h("button.tag", {
        disabled,
        title: disabled ? "The model's tag" : "The model's tag. Click to accept it into the description.",
        onclick: () => accept(tag.word),
      }, scored(tag))));
    return description;
  }

  line.fetchTags = async (start, end) => {
    if (!session.counts.words) return;
    const [found] = await api(`/tracks/${track.track}/tags`, { start, end, top: 4, min_score: 0.15 }).catch(() => []);
    tags = found?.tags ?? [];
    if (!line.querySelector("input")) show();
  };
  show();
  return line;
}

export const actionsOf = (hit, part = {}) => [
  link("a", { like: hit.track, ...part }, "More like this"),
  h("a", { href: `/api/tracks/${hit.track}/file`, download: "" }, "Download"),
];

export function result(hit) {
  const row = h("li.sound"), words = wordsOf(hit), long = hit.seconds * session.expansion > 12;
  const part = long && hit.found_by === "sound" ? { start: hit.start, end: hit.end } : {};
  const [button, picture] = withWaveform(row, hit, () => words.fetchTags(hit.start, hit.end));
  const facts = [
    part.end ? `${clock(hit.start)} of ${clock(hit.seconds)}` : clock(hit.seconds),
    hit.found_by === "words" ? "by its words" : `by sound ${hit.score.toFixed(2)}`,
  ];
  const name = link("a", { track: hit.track, start: part.start }, nameOf(hit.path));
  name.title = hit.path;
  row.append(button, h("div", {}, h("div.title", {}, name, h("span.facts", {}, facts.join(" · "))), words),
    picture, h("div.actions", {}, actionsOf(hit, part)));
  return row;
}
