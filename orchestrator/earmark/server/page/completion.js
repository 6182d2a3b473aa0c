// The search box completes its last word from the archive's own.
import { api, h, session } from "./parts.js";

export function complete(input, list) {
  let chosen = -1, asked = 0;
  const last = () => input.value.match(/[\p{L}\p{M}]*$/u)[0];

  function show(words) {
    chosen = -1;
    list.replaceChildren(...words.map((word, n) => h("li", {
      id: `completion-${n}`, role: "option",
      onmousedown: (event) => {
        event.preventDefault();
        take(word);
        input.form.requestSubmit();
      },
    }, word)));
    list.hidden = !words.length;
    input.ariaExpanded = String(!list.hidden);
    input.removeAttribute("aria-activedescendant");
  }

  function close() {
    asked++;
    show([]);
  }

  function take(word) {
    input.value = input.value.slice(0, input.value.length - last().length) + word;
    close();
  }

  input.addEventListener("input", async () => {
    const start = last(), turn = ++asked;
    const words = start && session.counts ? await api("/words", { start }).catch(() => []) : [];
    if (turn === asked) show(words.filter((word) => word !== start.toLowerCase()).slice(0, 8));
  });
  input.addEventListener("blur", close);
  input.form.addEventListener("submit", close);
  input.addEventListener("keydown", (event) => {
    const options = [...list.children], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && options.length) {
      chosen = (Math.max(chosen, step < 0 ? 0 : -1) + step + options.length) % options.length;
      options.forEach((option, n) => (option.ariaSelected = String(n === chosen)));
      input.setAttribute("aria-activedescendant", options[chosen].id);
      event.preventDefault();
    } else if (step > 0) {
      input.blur();
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: event.key, bubbles: true }));
      event.preventDefault();
    } else if (event.key === "Enter" && chosen >= 0) {
      take(options[chosen].textContent);
    } else if (event.key === "Escape" && options.length) {
      close();
      event.preventDefault();
    }
  });
}
