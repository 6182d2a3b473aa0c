"""A job's plan: all that any driver needs, fixed when the job is submitted."""

from dataclasses import dataclass, field

from earmark.jobs.record import Stage
from earmark_core.index.manifest import Source
from earmark_core.index.model import Model
from earmark_core.index.options import TagOptions
from earmark_core.index.recipes import RECIPES, Settings
from earmark_core.labels.entry import Entry
from earmark_core.store import Store
from earmark_core.store.codec import to_json
from earmark_core.store.records import read_record


@dataclass(frozen=True)
class Choices:
    """What the user asked of an index job. None leaves a setting as it was."""

    recipe: str | None = None
    language: str | None = None
    time_expansion: float | None = None
    topics: bool | None = None
    refit: bool = False
    allow_removal: bool = False
    rehash: bool = False

    def settings_after(self, model: Model | None) -> Settings:
        last = model.settings if model else Settings("default", "")
        recipe = self.recipe or last.recipe
        return Settings(
            recipe=recipe,
            encoder=RECIPES[recipe].encoder,
            language=self.language or last.language,
            time_expansion=float(self.time_expansion or last.time_expansion),
            topics=last.topics if self.topics is None else self.topics,
        )


@dataclass(frozen=True)
class Plan:
    entries: list[Entry]
    model: str | None = None  # the version that was current
    notes: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)  # those that the submitter ran
    attempt: int = 0  # how often it has been retried
    retried: list[str] = field(default_factory=list)  # the paths that the last attempt failed on

    # To index or to evaluate:
    sources: list[Source] = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)
    folds: dict[str, str] = field(default_factory=dict)  # by path
    # The paths that were listed whole. Under them, `model`'s entries were found as they were,
    # unless they are among `entries` or `missing`. So a plan's size follows what has changed.
    scope: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unmounted: list[str] = field(default_factory=list)  # dead links and suddenly empty folders
    removed: list[str] = field(default_factory=list)  # paths to forget, with all under them
    mends: bool = False  # whether to look for lost features, even if nothing has changed

    # To tag:
    tag_options: TagOptions = field(default_factory=TagOptions)
    part_size: int = 0  # files whose tags are stored together


def plan_key(job_id: str) -> str:
    return f"plans/{job_id}"


def save_plan(store: Store, job_id: str, plan: Plan) -> None:
    store.write(plan_key(job_id), to_json(plan))


def load_plan(store: Store, job_id: str) -> Plan:
    return read_record(store, plan_key(job_id), Plan)
