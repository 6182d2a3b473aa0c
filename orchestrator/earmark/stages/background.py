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


def sampled(tracks: Iterable[str], described: Iterable[str]) -> set[str]:
    """The ids that the background learns from. They are hashes, so the first are a fair sample."""
    preferred = sorted(described)[: SAMPLE_WINDOWS // 2] + sorted(tracks)[:SAMPLE_WINDOWS]
    return set([*dict.fromkeys(preferred)][:SAMPLE_WINDOWS])


def learn_background(driver: Driver, tracks: Sequence[Track], recipe: Recipe) -> str:
    """Returns its key."""
    audible = {track.id: track for track in tracks if track.runs}
    described = (track.id for track in audible.values() if track.description or track.labels)
    chosen = [audible[track] for track in sorted(sampled(audible, described))]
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
