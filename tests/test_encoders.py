"""A new encoder is one module, at its own rate, window and width."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from earmark import EarmarkError, JobFailedError
from earmark_core import encoders
from earmark_core.index.recipes import RECIPES
from running import model_of, work_done

BANDS = """
import numpy as np

from earmark_core.encoders.base import Encoder


class Bands(Encoder):
    sample_rate, window_seconds, feature_groups = 22_050, 1.0, {"bands": 24}

    def encode(self, windows):
        power = np.array([abs(np.fft.rfft(samples, 44_100)) ** 2 for samples in windows])
        bands = np.add.reduceat(power, np.geomspace(60, 14_000, 24).astype(int), axis=1)
        return np.log(bands / (bands.sum(axis=1, keepdims=True) + 1e-20) + 1e-6)


ENCODER = Bands()
"""


@pytest.fixture
def bands(tmp_path, monkeypatch):
    (tmp_path / "bands.py").write_text(BANDS)
    monkeypatch.setattr(encoders, "__path__", [*encoders.__path__, str(tmp_path)])
    monkeypatch.setitem(RECIPES, "default", replace(RECIPES["default"], encoder="bands"))
    return encoders.load_encoder("bands")


def test_an_archive_moves_to_a_new_encoder_and_keeps_its_labels(indexed, archive, sounds, bands):
    shutil.copytree(indexed.store, archive.store)
    archive.label(sounds.library / "undescribed" / "siren_01.wav", "klaxon", end=1)
    assert work_done(archive.index(sounds.library, topics=True))["features"] == 64
    [shard] = model_of(archive).shards
    assert shard.spans[0].tolist() == [0, 1]
    assert 2 * 64 <= len(shard.spans) == len(shard.topics)
    siren = sounds.unheard / "siren.wav"
    for hits in (
        archive.search("klaxon", by="sound", top=3),
        archive.similar(siren, top=3),
        archive.similar(siren, top=3, method="topics"),
    ):
        assert {Path(hit.path).name[:5] for hit in hits} == {"siren"}
    assert next(archive.tag(siren)).tags[0].word == "siren"
    assert archive.duplicates() == []


def test_an_encoder_that_has_changed_is_not_mixed_with_its_old_features(
    archive, few, bands, monkeypatch
):
    archive.index(few, descriptions=few / "sheet.csv")
    monkeypatch.setattr(bands, "version", 2)
    with pytest.raises(EarmarkError, match="has changed"):
        next(archive.tag(few / "a.wav"))
    assert archive.preview(few).audio_seconds > 0
    assert work_done(archive.index(few))["features"] == 4


def test_an_encoders_own_fault_is_not_blamed_on_the_files(archive, few, bands, monkeypatch):
    monkeypatch.setattr(bands, "feature_groups", {"bands": 23})
    with pytest.raises(JobFailedError, match=r"shape \(2, 24\), not \(2, 23\)") as caught:
        archive.index(few)
    assert caught.value.job.failed == []
