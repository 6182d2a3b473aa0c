"""The `earmark` command."""

import gc
from typing import Any

import click

from earmark import EarmarkError, UsageError, __version__
from earmark.cli import housekeeping, indexing, jobs, labels, queries, services, tagging
from earmark.cli.demo import demo
from earmark.cli.tables import printable

INTERRUPTED = 130


class _Commands(click.Group):
    """Turns errors into messages and exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (EarmarkError, OSError) as error:
            failure = click.ClickException("\n".join(map(printable, str(error).split("\n"))))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to resume.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[
        demo,
        indexing.index,
        queries.search,
        queries.similar,
        tagging.tag,
        queries.tracks,
        queries.duplicates,
        queries.clusters,
        labels.describe,
        labels.label,
        labels.labels,
        indexing.remove,
        indexing.relocate,
        indexing.evaluate,
        jobs.jobs,
        jobs.status,
        tagging.results,
        jobs.cancel,
        jobs.retry,
        housekeeping.models,
        housekeeping.gc,
        housekeeping.check,
        services.serve,
        services.worker,
        services.workers,
        services.up,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some files failed.",
)
@click.version_option(__version__, prog_name="earmark")
@click.pass_context
def main(context: click.Context) -> None:
    """Find sounds from words, and put words to sounds.

    Earmark learns from the part of your archive that is described. Try `earmark demo`.
    """
    if context.invoked_subcommand not in ("serve", "up"):  # which run for weeks
        gc.set_threshold(1_000_000)  # A listing is many small records, and none is in a cycle.
