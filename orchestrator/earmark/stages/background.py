"""The background and topics stages, which learn from a sample of all the sounds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from earmark.jobs.driver import Driver
from earmark.stages.tracks import Track, evenly
from earmark_core.models.background import Background
from earmark_core.models.topics import Topics
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz, to_npz
from earmark_workers import background

SAMPLE_WINDOWS, UNIT_RUNS = 4096, 512


def worth_twins(tracks: Iterable[str], recipe: Recipe) -> set[str]:
    """A twin doubles the cost of a short track, and only the sample's are used.

    So the first ids have one, and an eighth of the rest, for a later sample of fewer tracks.
    """
    ids = sorted(tracks) if recipe.steadiness else []
    return {*ids[:SAMPLE_WINDOWS], *(track for track in ids if track[-1] in "01")}


def learn_background(driver: Driver, tracks: Sequence[Track], recipe: Recipe) -> str:
    """Returns its key. Ids are hashes, so the first tracks in their order are a fair sample."""
    audible = sorted((track for track in tracks if track.runs), key=lambda track: track.id)
    described = [t for t in audible if t.description or t.labels][: SAMPLE_WINDOWS // 2]
    chosen = list({track.id: track for track in described + audible}.values())[:SAMPLE_WINDOWS]
    chosen.sort(key=lambda track: track.id)
    runs = [run for track in chosen for run in track.sample(SAMPLE_WINDOWS // len(chosen))]
    samples = driver.run(
        "background",
        [
            background.sample(runs=some, front_end=recipe.front_end)
            for some in evenly(runs, UNIT_RUNS)
        ],
    )
    [start] = driver.run("background", [background.start(samples=samples, recipe=recipe)])

    topics, expected = start, list[str | None]([None] * len(samples))
    for _ in range(recipe.topic_steps):
        steps = zip(samples, expected, strict=True)
        keys = driver.run(
            "topics",
            [background.expect(sample=s, start=start, topics=topics, before=e) for s, e in steps],
        )
        [topics] = driver.run("topics", [background.maximise(topics=topics, expected=keys)])
        expected = [*keys]
    fitted = read_npz(driver.store, topics, Topics, "topics")
    whole = replace(read_npz(driver.store, start, Background), topics=fitted)
    return driver.keep("experts", to_npz(whole))
