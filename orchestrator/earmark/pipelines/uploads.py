"""Look after uploaded audio. Small files share a key, end to end."""

from collections.abc import Callable

from earmark.pipelines.damage import HASH, keys_like
from earmark.pipelines.ingest.reading import subject_of
from earmark_core.store import Store
from earmark_core.store.codec import to_json
from earmark_core.store.records import read_each
from earmark_workers.tasks.files import Outcome, Upload, upload_files

Outcomes = list[Outcome[Upload]]


def upload_results(store: Store) -> dict[str, Outcomes]:
    """By key."""
    return dict(read_each(store, keys_like(store, upload_files.folder, HASH), Outcomes))


def uploaded_tracks(store: Store) -> set[str]:
    results = upload_results(store).values()
    return {subject_of(outcome.name) for own in results for outcome in own if outcome.value}


def forget_uploads(store: Store, tracks: set[str]) -> None:
    """So that they are sent again."""
    for key, outcomes in upload_results(store).items():
        kept = [outcome for outcome in outcomes if subject_of(outcome.name) not in tracks]
        if kept != outcomes:
            store.write(key, to_json(kept))


def blank_other_uploads(store: Store, tracks: set[str], tick: Callable[[], None]) -> None:
    """Overwrite the audio of all other tracks with zeros, so that the rest keeps its offsets."""
    for key, outcomes in upload_results(store).items():
        places = {outcome.value: subject_of(outcome.name) for outcome in outcomes if outcome.value}
        if tracks.issuperset(places.values()) or tracks.isdisjoint(places.values()):
            continue
        in_order = sorted(places)
        if not store.exists(bundle_key := in_order[0].key):
            continue
        tick()
        bundle = bytearray(store.read(bundle_key))
        stops = [*(place.offset for place in in_order[1:]), len(bundle)]
        for place, stop in zip(in_order, stops, strict=True):
            if places[place] not in tracks:
                bundle[place.offset : stop] = bytes(max(0, stop - place.offset))
        store.write(bundle_key, bytes(bundle))
        store.write(key, to_json([own for own in outcomes if subject_of(own.name) in tracks]))
