"""Tables as other programs write them, and Earmark's own exports read back."""

import gzip
import tracemalloc
from datetime import time

import numpy as np
import openpyxl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from earmark import Hit, SheetError, Tag, Tagged, export
from earmark.pipelines.ingest.listing import list_sources
from earmark_core.index.manifest import Source
from earmark_core.labels.sheets.reader import read_sheet
from running import earmark

RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\t"


def make(folder, files):
    """A number stands for a recording of so many seconds."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            soundfile.write(path, np.zeros(content * 1000), 1000)


def labels_in(folder, source, sheet):
    """Each described file's labels, and the notes."""
    listing = list_sources([Source(str(folder / source), str(folder / sheet))])
    found = {
        path.removeprefix(f"{folder}/"): [(own.text, own.span) for own in entry.metadata.labels]
        for path, entry in listing.entries.items()
    }
    return {path: labels for path, labels in found.items() if labels}, "\n".join(listing.notes)


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("last", ['log of 12"', "log"])
def test_unpaired_quotes_swallow_no_row(tmp_path, separator, last):
    texts = ['"Big rooster', "rain", last, '5" reel']
    rows = "".join(f"{n}.wav{separator}{text}\n" for n, text in enumerate(texts))
    make(tmp_path, {"s.txt": f"Filename{separator}Description\n{rows}"})
    assert [row.description for row in read_sheet(str(tmp_path / "s.txt")).rows] == texts


@pytest.mark.parametrize("tables", ["survey", "tables"])
def test_tables_beside_or_mirroring_recordings_of_one_name(tmp_path, tables):
    for site in ("north", "south"):
        table = f"{RAVEN}Annotation\n1\t1\t2\t{site}\n"
        make(
            tmp_path,
            {f"survey/{site}/a.WAV": 3, f"{tables}/{site}/a.Table.1.selections.txt": table},
        )
    expected = {f"survey/{site}/a.WAV": [(site, (1, 2))] for site in ("north", "south")}
    assert labels_in(tmp_path, "survey", tables)[0] == expected
    found, notes = labels_in(tmp_path, "survey/south", tables)
    assert (found, "north/a" in notes) == ({"survey/south/a.WAV": [("south", (1, 2))]}, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.0.BirdNET.results.txt", "1.0\t2.5\tWren\t0.91\n"),
        ("r.0.audacity.txt", "1.0\t2.5\tWren\n"),
        ("r.0.txt", "My labels\n1,0;2,5;Wren\n"),
        ("r.0.txt", "\uff11\t\uff12\uff0e\uff15\tWren\n0\t0\t\n"),
        ("r.0_labels.txt", "1,0\t2,5\tWren\n"),
        ("r.0.BirdNET.selection.table.txt", f"{RAVEN}Common Name\n1\t1\t2.5\tWren\n"),
        (
            "r.0.BirdNET.selection.table.txt",
            f"{RAVEN}Common Name\tBegin Path\tFile Offset (s)\n1\t1\t2.5\tWren\tgone/r.0.wav\t1\n",
        ),
        (
            "id.csv",
            "INDIR,FOLDER,IN FILE,OFFSET,DURATION,MANUAL ID\nC:\\x,audio,r.0.wav,1,1.5,Wren\n",
        ),
        ("m.csv", "slice_file_name,fsID,start,end,classID,class\nr.0.wav,7,1,2.5,2,Wren\n"),
    ],
)
def test_other_programs_tables(tmp_path, name, text):
    settings = "Segment length,Sample rate\n3.0,48000\n"
    make(
        tmp_path, {"audio/r.0.wav": 3, "audio/r.wav": 4, f"out/{name}": text, "out/p.csv": settings}
    )
    found, notes = labels_in(tmp_path, "audio", "out")
    assert found == {"audio/r.0.wav": [("Wren", (1, 2.5))]}
    assert "A file is left out" in notes


@pytest.mark.parametrize("named", ["abc", "ac", "c"])
def test_a_raven_table_whose_times_run_on(tmp_path, named):
    begins = {"a": 0, "b": 10, "c": 17}
    rows = "".join(f"1\t{begins[own] + 4}\t{begins[own] + 5}\t{own}.wav\towl\n" for own in named)
    make(tmp_path, {"s/a.wav": 10, "s/b.wav": 7, "s/c.wav": 9})
    make(tmp_path, {"t.txt": f"{RAVEN}Begin File\tAnnotation\n{rows}"})
    assert labels_in(tmp_path, "s", "t.txt")[0] == {f"s/{n}.wav": [("owl", (4, 5))] for n in named}


def test_times_that_could_run_on_in_two_ways_are_refused(tmp_path):
    table = f"{RAVEN}Begin File\tAnnotation\n1\t1\t2\ta.wav\towl\n2\t13\t14\tc.wav\towl\n"
    make(tmp_path, {"s/a.wav": 10, "s/b.wav": 2, "s/c.wav": 9, "t.txt": table})
    with pytest.raises(SheetError, match="File Offset"):
        labels_in(tmp_path, "s", "t.txt")


def test_a_workbooks_times_hidden_pages_and_one_bad_cell(tmp_path):
    book = openpyxl.Workbook()
    page, hidden = book.active, book.create_sheet()
    hidden.sheet_state = "hidden"
    for own in (page, hidden):
        own.append(["file", "start", "end", "label"])
    hidden.append(["a.wav", 0, 1, "secret"])
    page.append(["a.wav", time(1, 30), time(0, 2), "owl"])
    page["B2"].number_format, page["C2"].number_format = "h:mm", "h:mm:ss"
    page.append(["a.wav", "soon", 5, "wren"])
    make(tmp_path, {"s/a.wav": 3})
    book.save(tmp_path / "t.xlsx")
    found, notes = labels_in(tmp_path, "s", "t.xlsx")
    assert found == {"s/a.wav": [("owl", (90, 120))]}
    assert "start of 'soon' and an end of '5' on line 3" in notes


@pytest.mark.parametrize("name", ["t.xlsx", "t.csv.gz"])
def test_memory_follows_a_sheets_content(tmp_path, name):
    if name == "t.xlsx":
        book = openpyxl.Workbook()
        book.active.append(["path", "description"])
        book.active.append(["a.wav", "owl"])
        book.active["Z1048576"] = " "
        book.save(tmp_path / name)
    else:
        text = b"path,description\na.wav,owl\n" + b",\n" * 2_000_000
        (tmp_path / name).write_bytes(gzip.compress(text))
    read_sheet(str(tmp_path / name))  # which loads the libraries
    tracemalloc.start()
    try:
        assert [row.description for row in read_sheet(str(tmp_path / name)).rows] == ["owl"]
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


NAMES = ["north/a.wav", "south/a.wav", "south/a.flac", "=b.2.wav"]
WORDS = st.from_regex(r"[=@'-]?[a-zé][a-z'\" ]{0,6}[a-z\"]", fullmatch=True)
MARKS = st.dictionaries(st.integers(0, 7), WORDS, min_size=1, max_size=3)


@given(
    marks=st.lists(MARKS, min_size=len(NAMES), max_size=len(NAMES)),
    output=st.sampled_from(["t.csv", "t.jsonl", "t.selections.txt", "raven", "audacity"]),
    as_hits=st.booleans(),
)
def test_every_export_reads_back_to_the_same_labels(tmp_path_factory, marks, output, as_hits):
    folder = tmp_path_factory.mktemp("export")
    make(folder, {f"s/{name}": 9 for name in NAMES})
    results, expected = [], {}
    for name, own in zip(NAMES, marks, strict=True):
        path = str(folder / "s" / name)
        expected[f"s/{name}"] = [(own[start], (start, start + 1.25)) for start in sorted(own)]
        for word, (start, end) in expected[f"s/{name}"]:
            hit = Hit(path, 0.9, start, end, word, "sound", "", 9, {}, query=word)
            results.append(
                hit if as_hits else Tagged(path, [Tag(word, 0.9)], start, end, seconds=9)
            )
    if "." not in output:
        (folder / output).mkdir()
    export(results, folder / output, format=None if "." in output else output)
    assert labels_in(folder, "s", output)[0] == expected


def test_a_saved_history_reads_back_as_what_is_in_force(archive, few, tmp_path):
    archive.index(few)
    archive.describe(few / "a.wav", "gong")
    archive.describe(few / "a.wav", "bell")
    archive.label(few / "b.wav", "siren", absent=True)
    archive.undo_label(archive.label(few / "c.wav", "dog").id)
    earmark("labels", "--output", tmp_path / "h.csv", "--store", archive.store)
    rows = read_sheet(str(tmp_path / "h.csv")).rows
    assert [(row.description, row.present) for row in rows] == [("bell", True), ("siren", False)]


def test_saved_hits_are_all_there_and_say_what_was_asked_and_heard(indexed, tmp_path):
    path, asked = tmp_path / "t.selections.txt", ["search", "bell -frog", "--store", indexed.store]
    earmark(*asked, "--min-score", 0, "--all-hits", "--output", path)
    rows = [line.split("\t") for line in path.read_text().splitlines()[1:]]
    hits = indexed.search("bell -frog", min_score=0, all_hits=True, top=999)
    assert len(rows) == len(hits) > 10
    assert {row[9] for row in rows} == {"bell"}
    assert {float(row[6]) for row in rows} == {
        min(15_000, soundfile.info(rows[0][7]).samplerate / 2)
    }
    lengths = {hit.path: hit.seconds for hit in hits}
    for row in rows:
        before = sum(seconds for other, seconds in lengths.items() if other < row[7])
        assert float(row[3]) == pytest.approx(before + float(row[8]), abs=0.01)
    earmark(*asked, "--min-score", 0, "--top", 3, "--output", path, "--force")
    assert len(path.read_text().splitlines()) == 4


@pytest.mark.parametrize(("rate", "expansion", "hz"), [(8000, 1, 4000), (384_000, 10, 150_000)])
def test_the_top_of_a_selection_is_what_was_heard(archive, tmp_path, rate, expansion, hz):
    soundfile.write(path := tmp_path / "a.wav", np.sin(np.arange(rate)) / 2, rate)
    archive.index(path, time_expansion=expansion)
    assert archive.search("a", by="words")[0].high_hz == hz
