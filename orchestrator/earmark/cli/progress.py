"""Show a running job on standard error: bars on a terminal, and a line a stage in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from earmark import Job
from earmark.cli.tables import say
from earmark.jobs.driver import Progress


@contextmanager
def showing_progress() -> Iterator[Progress]:
    said: set[str] = set()

    def say_news(job: Job, lines: list[str]) -> None:
        warnings = [f"{w.path}: {w.warning}." for w in job.warnings if job.kind != "tag"]
        for line in filter(None, [*job.notes, *warnings, job.waiting, *lines]):
            if line not in said:
                said.add(line)
                say(line, err=True)

    if not sys.stderr.isatty():
        yield lambda job: say_news(job, [f"{job.id}: {stage.name}" for stage in job.stages])
        return

    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    tasks = {}

    def show(job: Job) -> None:
        bars.start()
        say_news(job, [])
        for stage in job.stages:
            if stage.name not in tasks:
                tasks[stage.name] = bars.add_task(stage.name, total=stage.total)
            bars.update(tasks[stage.name], completed=stage.done, total=stage.total)

    try:
        yield show
    finally:
        if bars.live.is_started:
            bars.stop()
