"""Indexing 20,000 files again: unchanged, and with 1% more that nobody described.

Run: python benchmarks/rescan.py
"""

import tempfile
from pathlib import Path

from measuring import EARMARK, measure, stages_of, target
from synthetic import DESCRIBED, write_archive

COUNT = 20_000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sounds")
        sheet = write_archive(folder, COUNT)
        command = [*EARMARK, "index", folder, "--descriptions", sheet, "--json"]
        command += ["--store", Path(scratch, "store")]
        runs = {"first run": measure(*command), "unchanged": measure(*command)}
        write_archive(folder, COUNT * 101 // 100, first=COUNT, described=DESCRIBED / 1.01)
        runs["1% more"] = measure(*command)
        for name, run in runs.items():
            print(f"{name}: {run.seconds:.1f} s, {run.seconds / runs['first run'].seconds:.1%}")
            print(f"  {stages_of(run)}")
        share = 100 * runs["1% more"].seconds / runs["first run"].seconds
        target("Adding 1% to an archive, of its first run", share, "%", most=10)
