// Start jobs, and follow them.
import { api, clock, count, h, nameOf, notify, session } from "./parts.js";

const ended = (job) => !["queued", "running"].includes(job.state);

export async function jobs(signal) {
  const list = h("div"), cards = new Map(), empty = h("p.soft", {}, "This archive has had no jobs yet.");

  async function refresh() {
    const found = await api("/jobs", { last: 20 }, { signal });
    empty.hidden = found.length > 0;
    for (const job of found) {
      // A card that has not changed stays, and keeps its focus.
      const old = cards.get(job.id), text = JSON.stringify({ ...job, updated: null });
      if (old?.text === text) continue;
      const fresh = Object.assign(card(job, refresh, old?.querySelector("details")?.open), { text });
      const focused = old?.contains(document.activeElement);
      old ? old.replaceWith(fresh) : list.prepend(fresh);
      if (focused) fresh.querySelector("button, summary")?.focus();
      cards.set(job.id, fresh);
    }
  }

  await refresh();
  (async () => {
    while (!signal.aborted) {
      await new Promise((done) => setTimeout(done, 700));
      if (!document.hidden) await refresh().catch((error) => signal.aborted || notify(error.message));
    }
  })();
  return [h("h1", {}, "Jobs"), h("p.soft", {}, "Jobs go on if you leave this page."), starter(refresh), empty, list];
}

function starter(refresh) {
  if (session.access !== "write") return null;
  if (!session.allowed.length) {
    return h("p.card", {}, "To start jobs from here, run the server with ", h("code", {}, "earmark serve --allow FOLDER"), ".");
  }
  const source = h("input", { required: true, value: session.allowed[0] });
  const sheet = h("input", { placeholder: "As last time, or else names and embedded text" });
  const problem = h("p.bad", { role: "alert" });
  const buttons = [h("button.primary", { value: "index" }, "Index"), h("button", { value: "tag" }, "Tag all")];

  async function onsubmit(event) {
    event.preventDefault();
    const kind = event.submitter.value, json = { sources: [source.value] };
    if (kind === "index" && sheet.value) json.descriptions = sheet.value;
    problem.textContent = "";
    for (const button of buttons) button.disabled = true;
    await api(`/jobs/${kind}`, {}, { json }).then(refresh, (error) => (problem.textContent = error.message));
    for (const button of buttons) button.disabled = false;
  }

  return h("div.card", {}, h("form.start", { onsubmit },
    h("label", {}, "Folder on the server", source), h("label", {}, "Sheet of descriptions", sheet), buttons), problem);
}

function card(job, refresh, open) {
  const act = (name, label) => session.access === "write" && h("button", {
    onclick: () => api(`/jobs/${job.id}/${name}`, {}, { method: "POST" }).then(refresh, (error) => notify(error.message)),
  }, label);
  const remarks = [...job.failed.map((file) => [file.path, file.error]), ...job.warnings.map((file) => [file.path, file.warning])];
  const summary = [job.failed_count && `${count(job.failed_count, "file")} failed`, job.warning_count && count(job.warning_count, "warning")];
  const { tracks, words } = job.result;
  return h("section.card.job", {},
    h("div.row", {},
      h("h2", { title: job.sources.join("\n") }, `${job.kind} ${job.sources.slice(0, 3).map(nameOf).join(", ")}`),
      h(`span.state.${job.state}`, {}, job.state),
      h("span.facts.grow", {}, new Date(job.created).toLocaleString()),
      job.kind === "tag" && h("a.button", { href: `/api/jobs/${job.id}/download`, download: "" }, "Download CSV"),
      !ended(job) && act("cancel", "Cancel"),
      ended(job) && (job.state !== "done" || job.failed_count > 0) && act("retry", "Retry")),
    job.waiting && h("p", {}, job.waiting),
    job.error && h("p.bad", {}, job.error),
    job.kind === "index" && tracks != null && h("p", {}, `The archive holds ${count(tracks, "track")}, and knows ${count(words, "word")}.`),
    job.notes.map((note) => h("p.facts", {}, note)),
    job.state !== "done" && h("div.stages", {}, job.stages.map((stage) =>
      h("label.facts", {},
        `${stage.name} ${stage.done}/${stage.total}${stage.seconds_left && !ended(job) ? `, ${clock(stage.seconds_left)} left` : ""}`,
        h("progress", { max: stage.total || 1, value: stage.done })))),
    remarks.length > 0 && h("details", { open }, h("summary", {}, summary.filter(Boolean).join(", ")),
      h("ul", {}, remarks.map(([path, why]) => h("li", {}, h("b", {}, path), `: ${why}`)))));
}
