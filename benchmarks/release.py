"""Whole commands on berklee: this tree beside release 0.1.0. It needs the Git history.

Run: python benchmarks/release.py
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from measuring import EARMARK, data, measure, target
from old_release import VERSION, old_earmark

INDEX_RUNS, QUERY_RUNS = 5, 11


def compare(name, command, sides, *, times):
    """This tree's median time as a multiple of the release's. They take turns to go first."""
    seconds = {side: [] for side in sides}
    for side in sides:  # to fill the caches of compiled modules and kernels
        command(*side)
    for turn in range(times):
        for side in reversed(sides) if turn % 2 else sides:
            seconds[side].append(command(*side).seconds)
    ours, theirs = map(median, seconds.values())
    print(f"{name}: {ours:.2f} s against {theirs:.2f} s in {VERSION}, {ours / theirs:.2f}x as long")
    return ours / theirs


def index(run, store, *, recipe):
    shutil.rmtree(store, ignore_errors=True)
    folder = data() / "berklee"
    sheet = folder / "descriptions.csv"
    return run("index", folder, "--descriptions", sheet, "--recipe", recipe, "--store", store)


def search(run, store):
    return run("search", "bell", "--store", store)


def tag(run, store):
    return run("tag", min((data() / "esc10" / "audio").iterdir()), "--store", store)


def main(scratch, run_old):
    sides = [(partial(measure, *EARMARK), scratch / "new"), (run_old, scratch / "old")]
    name = "`index --recipe paper`"
    ratio = compare(name, partial(index, recipe="paper"), sides, times=INDEX_RUNS)
    target(f"{name}, as long as in {VERSION}", ratio, most=1)
    compare("`index`", partial(index, recipe="default"), sides, times=INDEX_RUNS)
    compare("Cold `search`", search, sides, times=QUERY_RUNS)
    compare("Cold `tag` of one clip", tag, sides, times=QUERY_RUNS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, old_earmark() as run_old:
        main(Path(scratch), run_old)
