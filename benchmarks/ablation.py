"""What each part of the default recipe adds.

Run: python benchmarks/ablation.py [--inner] [esc10] [berklee]
"""

import sys
import tempfile
from dataclasses import replace

from collection import Collection, by_example
from earmark import Archive
from earmark_core import recipes
from earmark_core.features import texture
from measuring import data
from similar import similarities

VARIANTS = {
    "the default recipe": {},
    "the gate alone": {"expert_share": 0.0},
    "the experts alone, picked by the gate": {"expert_share": 1.0},
    "the nearest expert alone (winner takes all)": {"expert_share": 1.0, "picked": 1},
    "no steadying against worse recorders": {"steadiness": 0.0},
    "the paper's MFCC front end": {"front_end": "mfcc"},
    **{f"without {group}": {"left_out": (group,)} for group in texture.GROUPS},
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        for name in [n for n in ("esc10", "berklee") if n in sys.argv] or ("esc10", "berklee"):
            sounds = Collection(name)
            sheet = sounds.sheet(f"{store}/{name}.csv")
            for variant, changes in VARIANTS.items():
                recipes.RECIPES["default"] = replace(recipes.DEFAULT, topic_steps=0, **changes)
                found = Archive(store).evaluate(data() / name, descriptions=sheet)
                print(f"{name}, {variant}: {found.top_tag_accuracy:.1%},", end=" ")
                print(f"mAP {found.mean_average_precision:.3f}", end="")
                if name == "esc10":
                    archive = Archive(store)
                    archive.index(sounds.paths, describe_from="none")
                    alike = by_example(similarities(archive, sounds.paths), sounds.descriptions)
                    print(f", by example {alike[0]:.3f}", end="")
                print(flush=True)
