"""A job's plan: all that any driver needs, fixed when the job is submitted."""

from dataclasses import dataclass, field

from earmark.jobs.record import Stage
from earmark_core.queries.tags import Asked
from earmark_core.recipes import Recipe, with_settings
from earmark_core.storage.entries import Entry
from earmark_core.storage.formats import read_json, to_json
from earmark_core.storage.published import Model, Source
from earmark_core.storage.store import Store


@dataclass(frozen=True)
class Choices:
    recipe: str | None = None
    language: str | None = None
    expansion: float | None = None
    refit: bool = False
    allow_removal: bool = False

    def recipe_after(self, model: Model | None) -> Recipe:
        last = model.manifest.recipe if model else None
        return with_settings(last, self.recipe, self.language, self.expansion)


@dataclass(frozen=True)
class Plan:
    entries: list[Entry]
    sources: list[Source] = field(default_factory=list)
    model: str | None = None  # the version that was current
    choices: Choices = field(default_factory=Choices)
    folds: dict[str, str] = field(default_factory=dict)  # by path
    scope: list[str] = field(default_factory=list)  # paths under which the entries are all there is
    removed: list[str] = field(default_factory=list)  # paths to forget, with all under them
    hollow: list[str] = field(default_factory=list)  # folders that are suddenly empty
    asked: Asked = field(default_factory=Asked)
    part: int = 0  # files whose tags are stored together
    notes: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)  # those that the submitter ran
    attempt: int = 0  # how often it has been retried
    retried: list[str] = field(default_factory=list)  # the paths that the last attempt failed on


def plan_key(job_id: str) -> str:
    return f"plans/{job_id}"


def save_plan(store: Store, job_id: str, plan: Plan) -> None:
    store.write(plan_key(job_id), to_json(plan))


def load_plan(store: Store, job_id: str) -> Plan:
    return read_json(store, plan_key(job_id), Plan)
