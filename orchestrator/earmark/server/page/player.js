// One sound plays at a time. Each ".sound" element has a `sound`: {track, start, from, to, head}.
import { notify, session } from "./parts.js";

const audio = document.body.appendChild(new Audio());
let current = null;

export function play(element, at = element.sound.start) {
  if (current !== element) stop();
  const source = `/api/tracks/${element.sound.track}/audio`;
  if (audio.getAttribute("src") !== source || audio.error) audio.src = source;
  current = element;
  audio.currentTime = at * session.expansion;
  resume();
}

export function toggle(element) {
  if (element !== current || audio.ended) play(element);
  else if (audio.paused) resume();
  else audio.pause();
}

export function stop() {
  audio.pause();
  if (current) {
    current.classList.remove("playing");
    current.sound.head.hidden = true;
  }
  current = null;
}

function resume() {
  audio.play().catch((error) => {
    if (error.name !== "AbortError") notify("It cannot be played. Its file may have moved: index it again.");
  });
}

function follow() {
  if (!current) return;
  const { from, to, head } = current.sound, share = (audio.currentTime / session.expansion - from) / (to - from);
  current.classList.toggle("playing", !audio.paused);
  head.hidden = share < 0 || share > 1 || audio.ended;
  head.style.left = `${share * 100}%`;
  if (!audio.paused) requestAnimationFrame(follow);
}
for (const event of ["play", "pause", "seeked"]) audio.addEventListener(event, follow);

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) return;
  const sounds = [...document.querySelectorAll(".sound")];
  const here = event.target.closest(".sound") ?? current;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], skip = { ArrowRight: 2, ArrowLeft: -2 }[event.key];
  if (step && sounds.length) {
    const next = sounds[here ? sounds.indexOf(here) + step : 0];
    if (next) play(next);
    (next ?? (step < 0 ? document.getElementById("words") : here)).focus();
  } else if (skip && current) {
    audio.currentTime = Math.max(0, audio.currentTime + skip);
  } else if (event.key === " " && sounds.length && !event.target.matches("button, summary")) {
    toggle(here ?? sounds[0]);
  } else {
    return;
  }
  event.preventDefault();
});
