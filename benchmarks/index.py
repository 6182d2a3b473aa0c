"""`earmark index` on berklee: beside the kernel's own rate, and beside the plain recipe.

Run: python benchmarks/index.py [--no-peer]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from joblib import cpu_count

import kernel
from earmark_core.index.model import current_model
from earmark_core.store import open_store
from earmark_core.store.records import read_each
from earmark_workers.tasks import paper
from measuring import EARMARK, data, measure, stages_of, target


def gaussians_in_pairs(store):
    """Counted from the tracks' GMMs, so that components which short tracks lack are left out."""
    keys = store.keys(paper.fit_track_gmms.folder)
    groups = [group for _, group in read_each(store, keys, paper.GroupGmms)]
    components = sum(np.count_nonzero(group.gmms.weights) for group in groups)
    return components * sum(int(group.edges[-1]) for group in groups)


def main(scratch):
    folder = data() / "berklee"
    sheet = folder / "descriptions.csv"

    def index(store, **environment):
        options = ["--descriptions", sheet, "--recipe", "paper", "--store", scratch / store]
        return measure(*EARMARK, "index", folder, *options, "--json", **environment)

    first = index("first", NUMBA_CACHE_DIR=str(scratch / "kernels"))
    runs = [index(f"{n}", NUMBA_CACHE_DIR=str(scratch / "kernels")) for n in range(3)]
    run = sorted(runs, key=lambda run: run.seconds)[1]
    stages = stages_of(run)
    store = open_store(str(scratch / "0"))
    classifier = current_model(store, "main").classifier
    rate = gaussians_in_pairs(store) / stages["pairs"] / cpu_count() / 1e6
    share = rate / kernel.on_one_core()["kernel"]

    print(f"Earmark: {run.seconds:.1f} s, the median of three, on {cpu_count()} cores")
    print("  " + ", ".join(f"{name} {seconds:.2f}" for name, seconds in stages.items()))
    n_acoustic, n_textual = len(classifier.acoustic.priors), len(classifier.textual.priors)
    print(f"  {n_acoustic} acoustic and {n_textual} text clusters")
    print(f"  first run, compiling the kernel: {first.seconds:.1f} s")
    print(f"  again, with nothing changed: {index('0').seconds:.1f} s")
    print(f"  pair stage: {rate:.0f} M Gaussians a second a core, {share:.0%} of the kernel's rate")
    print(f"  peak memory, all processes: {max(r.peak_bytes for r in [first, *runs]) / 1e9:.2f} GB")
    if "--no-peer" not in sys.argv:
        script = Path(__file__).with_name("plain_recipe.py")
        peer = measure(sys.executable, script, folder, sheet, scratch / "plain.npz")
        print(f"Plain recipe: {peer.seconds:.1f} s, {peer.peak_bytes / 1e9:.2f} GB")
        print(f"  {peer.output.strip()}")
        print(f"Earmark's first run is {peer.seconds / first.seconds:.1f}x as fast")
        ratio = peer.seconds / run.seconds
        target("`index --recipe paper`, as fast as the plain recipe", ratio, least=20)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
