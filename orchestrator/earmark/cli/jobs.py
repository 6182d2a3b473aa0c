"""Commands that run jobs or look at them: index, evaluate, jobs and status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

from earmark import Archive, EarmarkError, Evaluation, Job, JobFailedError
from earmark.cli import options
from earmark.cli.progress import showing_progress
from earmark.cli.tables import print_json, print_table, say, short_path, short_text


@click.command()
@options.sources
@options.with_sheet(required=False)
@click.option(
    "--describe-from",
    metavar="sheet,names|none",
    default="",
    help="Which text teaches the model. [default: sheet if there is one, else names]",
)
@click.option("--recipe", type=options.recipe_names, help="[default: as last time, or default]")
@options.with_archive
def index(archive: Archive, describe_from: str, as_json: bool, **settings: Any) -> None:
    """Add files and folders to the archive, and learn from their descriptions.

    A source's sheet and settings are remembered, and finished work is never redone.
    """
    teachers = describe_from.replace(",", " ").split()
    with _showing_failure(as_json), showing_progress() as progress:
        job = archive.index(describe_from=teachers, progress=progress, **settings)
    if as_json:
        print_json(job)
    else:
        _print_failures(job)
        say(summary(job))
    if job.failed_count:
        sys.exit(options.SOME_FILES_FAILED)


@click.command()
@options.sources
@options.with_sheet(required=True)
@click.option("--recipe", type=options.recipe_names, default="default")
@options.with_archive
def evaluate(archive: Archive, as_json: bool, **settings: Any) -> None:
    """Measure a recipe on held-out tracks. Publishes nothing.

    Each value of the sheet's `fold` column is held out in turn. Without one, a seeded fifth is.
    """
    with _showing_failure(as_json), showing_progress() as progress:
        result = archive.evaluate(progress=progress, **settings)
    if as_json:
        print_json(result)
    else:
        _print_failures(result)
        _print_evaluation(result)
    if result.failed_count:
        sys.exit(options.SOME_FILES_FAILED)


@click.command()
@options.with_archive
def jobs(archive: Archive, as_json: bool) -> None:
    """List the archive's jobs, oldest first."""
    found = archive.jobs()
    if as_json:
        for job in found:
            print_json(job)
    elif not found:
        say(f"Archive {archive.name!r} has had no jobs.")
    else:
        print_table(
            ["Job", "Kind", "State", "Started", ">Failed files", "Sources"],
            (
                [
                    *(job.id, job.kind, job.state, _local_time(job.created), str(job.failed_count)),
                    short_text(" ".join(map(short_path, job.sources))),
                ]
                for job in found
            ),
        )


@click.command()
@click.argument("job_id", metavar="[JOB]", required=False)
@options.with_archive
def status(archive: Archive, job_id: str | None, as_json: bool) -> None:
    """Show a job's stages and failed files. Without JOB, the latest."""
    found = [archive.status(job_id)] if job_id else archive.jobs()
    if not found:
        raise EarmarkError(f"Archive {archive.name!r} has had no jobs.")
    job = found[-1]
    if as_json:
        print_json(job)
        return
    say(f"Job {job.id} ({job.kind}) is {job.state}. {job.waiting or job.error or ''}".strip())
    for note in job.notes:
        say(note)
    print_table(
        ["Stage", ">Done", ">Total", ">Reused", ">Seconds"],
        (
            [s.name, f"{s.done:,}", f"{s.total:,}", f"{s.reused:,}", f"{s.seconds:.1f}"]
            for s in job.stages
        ),
    )
    _print_failures(job)


def summary(job: Job) -> str:
    result = job.result
    silent = f" ({result['silent']:,} silent)" if result["silent"] else ""
    return (
        f"Archive {job.archive!r} holds {_count(result['tracks'], 'track')}{silent}, "
        f"and has learnt {_count(result['words'], 'word')} "
        f"from {_count(result['described'], 'described track')}."
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


@contextmanager
def _showing_failure(as_json: bool) -> Iterator[None]:
    try:
        yield
    except JobFailedError as error:
        if as_json:
            print_json(error.job)
        else:
            _print_failures(error.job)
        raise


def _print_failures(job: Job | Evaluation) -> None:
    if job.failed:
        print_table(["Failed file", "Why"], ([short_path(f.path), f.error] for f in job.failed))
    if job.failed_count > len(job.failed):
        say(f"... and {job.failed_count - len(job.failed):,} more.")


def _print_evaluation(result: Evaluation) -> None:
    say(
        f"Recipe {result.recipe}: {result.held_out:,} tracks held out, "
        f"in {_count(result.folds, 'fold')}."
    )
    rows = [
        ["Top tag right", f"{result.top_tag_accuracy:.1%}"],
        [
            "Mean average precision",
            f"{result.mean_average_precision:.3f} over {result.queries} words",
        ],
    ]
    for name, ranks in [
        ("Audio to words", result.audio_to_words),
        ("Words to audio", result.words_to_audio),
    ]:
        rank = f"median {ranks.median_rank:g}, mean {ranks.mean_rank:.1f}, of {ranks.candidates}"
        rows.append([f"{name}: true partner's rank", rank])
    print_table(["Measure", "Result"], rows)
