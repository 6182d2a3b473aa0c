import csv

import pytest

from earmark import Archive
from running import earmark


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("esc10")


def test_the_paper_recipe_meets_its_targets_on_esc10(data, store):
    sheet = data / "esc10" / "descriptions.csv"
    result = Archive(store).evaluate(data / "esc10", descriptions=sheet, recipe="paper")
    assert (result.folds, result.held_out) == (5, 400)
    assert result.top_tag_accuracy >= 0.60
    assert result.mean_average_precision >= 0.75


def test_a_search_returns_dogs_that_nobody_described(data, store, tmp_path):
    with (data / "esc10" / "descriptions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    taught = "".join(f"{row['path']},{row['description']}\n" for row in rows if row["fold"] != "5")
    (tmp_path / "four.csv").write_text("path,description\n" + taught)
    earmark("index", data / "esc10", "--descriptions", tmp_path / "four.csv", "--store", store)

    query = "the sound of a barking dog"
    hits = earmark("search", query, "--by", "sound", "--json", "--store", store).lines
    dogs = {str(data / "esc10" / row["path"]) for row in rows if row["description"] == "dog bark"}
    assert sum(hit["path"] in dogs and hit["description"] is None for hit in hits) >= 5
    assert hits[0]["path"] in dogs
