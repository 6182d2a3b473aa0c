"""Format 1's JSON records, and what each becomes."""

import json
import logging
from typing import Any

import msgspec

from earmark.jobs.plan import Choices, Plan
from earmark.jobs.record import Stage
from earmark_core.index.manifest import Source
from earmark_core.index.options import TagOptions
from earmark_core.index.recipes import Settings
from earmark_core.labels.entry import Entry, Metadata
from earmark_core.labels.label import Label
from earmark_core.store import Store
from earmark_core.store.sources import SourceFile, under_any
from earmark_core.text.tokenizer import language_named

Json = dict[str, Any]

log = logging.getLogger("earmark")


def name_of(key: str) -> str:
    return key.rpartition("/")[2]


def read_record(store: Store, key: str) -> Any:
    """None if it is missing or damaged."""
    try:
        return json.loads(store.read(key))
    except FileNotFoundError:
        return None
    except ValueError:
        log.warning("%s/%s is damaged.", store.address, key)
        return None


def entry_of(old: Json) -> Entry:
    """Without its correction, which moves to the label log."""
    text, labels = old["text"], list[Label]()
    for part in (text, *text["stretches"]):
        span = (part["start"], part["end"]) if "start" in part else None
        labels += [Label(label, span=span, is_phrase=True) for label in part["labels"]]
        labels += [Label(part["description"], span=span)] if part["description"] else []
    metadata = Metadata(
        labels=tuple(dict.fromkeys(labels)),
        fields=text["fields"],
        category=text["category"],
        collection=text["collection"],
        in_sheet=text["from_sheet"],
        name_words=text["name"],
        embedded_describes=text["with_embedded"],
    )
    return Entry(
        file=msgspec.convert(old["file"], SourceFile),
        source=old["source"],
        metadata=metadata,
        track=old["track"],
        seconds=old["seconds"],
        error=old["error"],
        warning=old["warning"],
        embedded_text=old["embedded"],
        name_text=old["named"],
    )


def settings_of(recipe: Json) -> Settings:
    """With the encoder that its features came from, whichever its recipe now has."""
    return Settings(
        recipe=recipe["name"],
        encoder=recipe["front_end"],
        language=recipe["language"],
        time_expansion=float(recipe["expansion"]),
    )


def sources_of(record: Json) -> list[Source]:
    return msgspec.convert(record["sources"], list[Source])


def plan_of(old: Json, paths_of_its_model: list[str]) -> Plan:
    """A plan of format 1 held its whole listing, so all else in its scope is missing."""
    entries, choices = [entry_of(entry) for entry in old["entries"]], old["choices"]
    in_scope = set(filter(under_any(old["scope"]), paths_of_its_model))
    return Plan(
        entries,
        model=old["model"],
        notes=old["notes"],
        stages=msgspec.convert(old["stages"], list[Stage]),
        attempt=old["attempt"],
        retried=old["retried"],
        sources=sources_of(old),
        choices=Choices(
            recipe=choices["recipe"],
            language=choices["language"] and language_named(choices["language"]),
            time_expansion=choices["expansion"],
            refit=choices["refit"],
            allow_removal=choices["allow_removal"],
        ),
        folds=old["folds"],
        scope=old["scope"],
        missing=sorted(in_scope - {entry.path for entry in entries}),
        unmounted=old["hollow"],
        removed=old["removed"],
        tag_options=TagOptions(**old["asked"]),
        part_size=old["part"],
    )
