"""`earmark index` on berklee: embedded, and on a cluster whose services share the same cores.

Run: python benchmarks/cluster.py [RECIPE]
"""

import sys
import tempfile
import time
from pathlib import Path

from earmark.stack.servers import Servers
from measuring import EARMARK, data, measure, stages_of

SERIAL = {"upload", "acoustic clusters", "gate", "publish"}


def main(scratch, recipe):
    folder = data() / "berklee"
    command = [*EARMARK, "index", folder, "--descriptions", folder / "descriptions.csv", "--json"]
    command += ["--recipe", recipe]
    servers = Servers(scratch / "servers")

    def on_cluster(workers, name):
        settings = servers.environment | {"EARMARK_STORE": f"s3://earmark/{name}"}
        settings["XDG_CACHE_HOME"] = str(scratch / "cache")
        names = [f"worker-{n}" for n in range(workers)]
        for worker in names:
            servers.start(worker, [*EARMARK, "worker", "--role=index", "--concurrency=1"], settings)
        while measure(*EARMARK, "workers", "--json", **settings).output.count("\n") < workers:
            time.sleep(0.5)
        run = measure(*command, **settings)
        servers.stop(*names)
        return run

    try:
        servers.start_redis()
        servers.start_store()
        measure(*command, "--store", scratch / "warm")
        runs = {
            "embedded": measure(*command, "--store", scratch / "embedded"),
            "two workers": on_cluster(2, "two"),
            "one worker": on_cluster(1, "one"),
        }
    finally:
        servers.stop()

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
