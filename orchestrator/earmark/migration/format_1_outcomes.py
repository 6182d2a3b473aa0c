"""Format 1's hashes, uploads and features, as the results of today's tasks."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from earmark.migration.format_1_records import Json, name_of, read_record
from earmark.pipelines.damage import HASH, keys_like
from earmark.pipelines.ingest.reading import features_name
from earmark_core.arrays import Array
from earmark_core.encoders.extraction import AudioInfo, FeatureConfig
from earmark_core.encoders.outlines import outline
from earmark_core.encoders.windows import Windows
from earmark_core.store import Store
from earmark_core.store.codec import digest, to_json
from earmark_workers.tasks import files
from earmark_workers.tasks.files import Encoded, Outcome
from earmark_workers.tasks.packs import Piece, write_pack

_PIECE_SECONDS = 600  # after time expansion


def migrate_outcomes(store: Store) -> list[str]:
    """Returns the keys of the old packs. What is damaged is left out, as if it was never done."""
    for kind, definition in (("fingerprint", files.hash_files), ("upload", files.upload_files)):
        for key in keys_like(store, f"units/{kind}-1", HASH):
            outcomes = [_outcome(old, old["value"]) for old in read_record(store, key) or ()]
            if outcomes:
                store.write(f"{definition.folder}/{name_of(key)}", to_json(outcomes))

    packs = []
    for key in keys_like(store, "units/features-1", HASH):
        olds, target = read_record(store, key) or [], f"{files.encode_files.folder}/{name_of(key)}"
        pack = next((old["value"][0] for old in olds if not old["error"]), None)
        packs += [pack] if pack else []
        if not store.exists(target) and (arrays := _read_pack(store, pack)) is not None:
            pieces = [old for old in olds if _is_piece(old["name"])]
            store.write(target, to_json(_repack(store, pieces, arrays)))
    return packs


def _outcome(old: Json, value: Any) -> Outcome[Any]:
    return Outcome(old["name"], value, old["error"], is_final=old["lasting"])


def _read_pack(store: Store, key: str | None) -> dict[str, Array] | None:
    """None if it is damaged. A unit all of whose files failed had no pack."""
    if key is None:
        return {}
    with suppress(FileNotFoundError):
        if digest(data := store.read(key)) == name_of(key):
            with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
                return dict(arrays)
    return None


def _split_name(name: str) -> tuple[FeatureConfig, str]:
    """ENCODER/EXPANSION:TRACK:START-END, as a config and all from the track on."""
    encoder, expansion, rest = re.split("[/:]", name, maxsplit=2)
    return FeatureConfig(encoder, float(expansion)), rest


def _is_piece(name: str) -> bool:
    """Format 1 also encoded each described stretch. Labels now use the file's own windows."""
    config, rest = _split_name(name)
    start, end = re.split(r"(?<=\d)-", rest.partition(":")[2])
    if end == "None":
        return True
    return round((float(end) - float(start)) * config.time_expansion) >= _PIECE_SECONDS


def _repack(store: Store, olds: list[Json], arrays: Mapping[str, Array]) -> list[Outcome[Encoded]]:
    pieces = {old["name"]: piece for old in olds if (piece := _piece(old, arrays))}
    runs = dict(zip(pieces, write_pack(store, list(pieces.values())), strict=True))
    outcomes = []
    for old in olds:
        encoded = None
        if not old["error"]:
            read = old["value"][-1]
            info = AudioInfo(read["reached"], read["length"], read["text"], read["warning"])
            encoded = Encoded(info, runs.get(old["name"]), has_spectrogram=False)
        name = features_name(*_split_name(old["name"]))
        outcomes.append(replace(_outcome(old, encoded), name=name))
    return outcomes


def _piece(old: Json, arrays: Mapping[str, Array]) -> Piece | None:
    """None if it failed or is silent."""
    if old["error"]:
        return None
    _, start, stop, row, _ = old["value"]
    if start == stop:
        return None
    windows = Windows(
        spans=arrays["features.spans"],
        features=arrays["features.summaries"],
        frames=arrays["features.frames"],
        frame_edges=arrays["features.edges"],
    )[start:stop]
    if old["name"].startswith("texture/"):  # Its frames have no more use.
        no_frames = np.empty((0, 0), np.float32)
        windows = replace(windows, frames=no_frames, frame_edges=windows.frame_edges * 0)
    return Piece(windows, arrays["marks.prints"][row], outline([]), 0)
