"""What scoring pairs only within partitions costs in accuracy, on sizes where both ways run.

Run: python benchmarks/partition.py
"""

import tempfile
from dataclasses import replace

from earmark import Archive
from earmark_core import recipes
from measuring import data, target
from synthetic import archive_of


def compare(name, sources, sheet, *, exact, **changes):
    found = []
    with tempfile.TemporaryDirectory() as store:
        for limit in (recipes.DEFAULT.exact, exact):
            recipes.RECIPES["default"] = replace(recipes.DEFAULT, exact=limit, **changes)
            found.append(one := Archive(store).evaluate(sources, descriptions=sheet))
            print(
                f"{name}, exact up to {limit:,}: top tag right {one.top_tag_accuracy:.2%},", end=" "
            )
            print(f"mAP {one.mean_average_precision:.3f}, of {one.held_out:,}")
    loss = 100 * (found[0].top_tag_accuracy - found[1].top_tag_accuracy)
    target(f"Partitions cost in accuracy, {name}", loss, " points", most=1)


if __name__ == "__main__":
    folder = archive_of(100_000)
    compare("10,000 synthesised", sorted(folder.iterdir())[:10], folder / "sheet.csv", exact=5000)
    # With fewer leaves, so that the gate's landmarks come from the tree, as in a large archive.
    folder = data() / "berklee"
    compare("berklee", folder, folder / "descriptions.csv", exact=1000, leaves=200)
