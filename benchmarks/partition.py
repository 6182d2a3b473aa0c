"""What the `paper` recipe loses by scoring pairs only within partitions, where both ways can run.

Run: python benchmarks/partition.py
"""

import tempfile
from unittest.mock import patch

from earmark import Archive
from earmark.pipelines import paper
from measuring import data, target
from synthetic import archive_of


def compare(name, sources, sheet, *, max_paired):
    """`max_paired` must be fewer than the tracks that teach, so that they are partitioned."""
    accuracies = []
    with tempfile.TemporaryDirectory() as store:
        for way, limit in (("all pairs", paper.MAX_PAIRED), ("partitioned", max_paired)):
            with patch.object(paper, "MAX_PAIRED", limit):
                found = Archive(store).evaluate(sources, descriptions=sheet, recipe="paper")
            accuracies.append(found.top_tag_accuracy)
            print(f"{name}, {way}: top tag right {found.top_tag_accuracy:.2%},", end=" ")
            print(f"mAP {found.mean_average_precision:.3f}, of {found.held_out:,}")
    loss = 100 * (accuracies[0] - accuracies[1])
    target(f"Partitions cost in accuracy, {name}", loss, " points", most=1)


if __name__ == "__main__":
    folder = archive_of(100_000)
    sources = sorted(folder.iterdir())[:10]
    compare("10,000 synthesised", sources, folder / "sheet.csv", max_paired=5000)
    folder = data() / "berklee"
    compare("berklee", folder, folder / "descriptions.csv", max_paired=1000)
