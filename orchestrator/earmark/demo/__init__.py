"""A small synthesised archive, of which only a part is described."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from earmark.demo.sounds import KINDS, RATE, synthesise


@dataclass(frozen=True)
class Demo:
    library: Path
    sheet: Path
    unheard: Path  # one more sound of each kind, outside the library


def write_demo(folder: Path, *, described: int = 12, undescribed: int = 3) -> Demo:
    """Write so many sounds of each kind. Every one is a different take."""
    demo = Demo(folder / "library", folder / "descriptions.csv", folder / "unheard")
    rows = [("path", "description", "category")]
    for number, (name, kind) in enumerate(KINDS.items()):
        paths = [
            *(demo.library / "described" / f"{name}_{n + 1:02}.wav" for n in range(described)),
            *(demo.library / "undescribed" / f"{name}_{n + 1:02}.wav" for n in range(undescribed)),
            demo.unheard / f"{name}.wav",
        ]
        for take, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, synthesise(kind, np.random.default_rng([number, take])), RATE)
            if take < described:
                text = kind.descriptions[take % len(kind.descriptions)]
                rows.append((path.relative_to(demo.library).as_posix(), text, name))
    with demo.sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return demo
