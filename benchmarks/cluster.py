"""`earmark index` on berklee: embedded, and on a cluster whose services share the same cores.

Run: python benchmarks/cluster.py [RECIPE]
"""

import sys
import tempfile
from pathlib import Path

from measuring import EARMARK, data, measure, stages_of
from services import cluster, start_workers

# Stages that can fan out count as fanned out, even where berklee gives them only one task.
SERIAL = {"upload", "acoustic clusters", "calibration", "publish"}


def main(scratch, recipe):
    folder = data() / "berklee"
    command = [*EARMARK, "index", folder, "--descriptions", folder / "descriptions.csv", "--json"]
    command += ["--recipe", recipe]

    def on_cluster(workers):
        with cluster(scratch / f"servers-{workers}") as servers:
            start_workers(servers, *["index"] * workers)
            return measure(*command)

    measure(*command, "--store", scratch / "warm")
    runs = {
        "embedded": measure(*command, "--store", scratch / "embedded"),
        "two workers": on_cluster(2),
        "one worker": on_cluster(1),
    }

    whole, fanned = {}, {}
    for name, run in runs.items():
        stages = stages_of(run)
        serial = SERIAL | ({"scan"} if "upload" in stages else set())  # the submitter hashes
        whole[name], fanned[name] = run.seconds, sum(stages[s] for s in stages.keys() - serial)
        print(f"{name}: {run.seconds:.1f} s, of which fanned out {fanned[name]:.1f} s")
        print("  " + ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stages.items()))
    print(f"The cluster takes {whole['two workers'] / whole['embedded']:.2f}x the embedded time.")
    print(f"Two workers are {fanned['one worker'] / fanned['two workers']:.2f}x as fast as one.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), (sys.argv[1:] or ["default"])[0])
