import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark_core.errors import SheetError
from earmark_core.labels.sheets.columns import ColumnChoices
from earmark_core.labels.sheets.matching import Reference, match_files
from earmark_core.labels.sheets.reader import read_sheet

CLEAN = "path,description\na.wav,dog bark\nb.wav,café crowd\n"


def rows(folder, text, encoding="utf-8", **columns):
    (folder / "sheet.csv").write_bytes(text.encode(encoding))
    return [
        (row.file, row.description)
        for row in read_sheet(str(folder / "sheet.csv"), ColumnChoices(**columns)).rows
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *((CLEAN.replace(",", separator), "utf-8") for separator in (";", "\t", "|", " , ")),
        *((CLEAN.replace("\n", end), "utf-8") for end in ("\r\n", "\r", "\n\n", ",,\n,,\n")),
        (CLEAN.replace("path,description", "File Name,DESCRIPTION"), "utf-8"),
        ("Sound report\nName,Spring trip\n\n" + CLEAN, "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8"),
        (CLEAN.replace("b.wav", "path,description\nb.wav"), "utf-8"),
    ],
)
def test_a_sheet_as_people_save_it_reads_like_the_clean_one(tmp_path, text, encoding):
    assert rows(tmp_path, text, encoding) == [("a.wav", "dog bark"), ("b.wav", "café crowd")]


@given(
    texts=st.lists(st.text("ab ,;\t|\"'\n=", min_size=1).map(lambda t: f"x{t}x"), min_size=1),
    separator=st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator):
    expected, saved = [(f"{n}.wav", text) for n, text in enumerate(texts)], io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([("file", "caption"), *expected])
    assert rows(tmp_path_factory.mktemp("sheet"), saved.getvalue()) == expected


def test_json_lines_read_like_a_table(tmp_path):
    text = '{"file": "a.wav", "captions": ["dog", "bark"]}\n\n{"captions": "cat", "file": 7}\n'
    assert rows(tmp_path, text) == [("a.wav", "dog; bark"), ("7", "cat")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("any.csv", "file;start;end;label\nmarsh;1:01,5;0:01:03;frog\n"),
        ("marsh.txt", "61.500000\t63.000000\tfrog\n\\\t100.0\t900.0\n"),
        (
            "marsh.Table.1.selections.txt",
            "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
            "1\tWaveform\t61.5\t63\tfrog\n",
        ),
        (
            "all.txt",
            "Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tSpecies\n"
            "661.5\t663\tmarsh\t61.5\tfrog\n",
        ),
    ],
)
def test_stretches_read_alike_from_a_sheet_audacity_and_raven(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    [row] = read_sheet(str(tmp_path / name)).rows
    assert (row.file, row.span, row.description) == ("marsh", (61.5, 63), "frog")


def test_commas_typed_into_a_final_description_are_kept(tmp_path):
    assert rows(tmp_path, "path,description\na.wav,dog, far away\n") == [("a.wav", "dog, far away")]


def test_bookkeeping_columns_do_not_describe(tmp_path):
    text = "path,description,fold,group,uploaded_as\na.wav,dog,1,g,cat.wav\n"
    assert rows(tmp_path, text) == [("a.wav", "dog")]


def test_a_fold_is_the_same_however_its_number_is_written(tmp_path):
    (tmp_path / "s.csv").write_text("path;description;fold\na;x;1\nb;x;01\nc;x;1,0\nd;x;2.0\n")
    a, b, c, d = (row.fold for row in read_sheet(str(tmp_path / "s.csv")).rows)
    assert a == b == c != d


def test_columns_can_be_named(tmp_path):
    columns = {"file": "datei", "descriptions": ("Was", "Wo")}
    assert rows(tmp_path, "Wo;Datei;Was\nHof;a.wav;Hund\n", **columns) == [("a.wav", "Hund; Hof")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a.wav,dog\nb.wav,cat\n", "no header row"),
        ("path,site\na.wav,Kew\n", "columns are: path, site.*--description-column"),
        ("file,filename,description\na,b,c\n", "'file' or 'filename'.*--file-column"),
        ("path,description\n", "names no file"),
        ("path,description,fold\na.wav,dog, far,1\n", "4 cells on line 2"),
        ("PK\x03\x04\x14\0\0\0", "not a workbook"),
        ("\x89PNG\0\0\0\r" * 9, "Save it as CSV"),
        ("path,start,end,label\na.wav,9,3,dog\n", "start of .9. and an end of .3. on line 2"),
        ('{"path": "a.wav", "text": "dog"}\n{oops\n', "not JSON on line 2"),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(tmp_path, text, message):
    with pytest.raises(SheetError, match=message):
        rows(tmp_path, text)


def test_real_sheets_read_as_expected(data):
    with (data / "sheets" / "expected.csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    assert len(cases) >= 10
    for case in cases:
        sheet = read_sheet(str(data / "sheets" / case["sheet"]))
        assert sheet.file_column == case["file_column"]
        assert sheet.description_columns == case["description_columns"].split("|")
        assert (len(sheet.rows), sheet.rows[0].file) == (int(case["rows"]), case["first_file"])
        assert sheet.rows[0].description.startswith(case["first_description"])


FILES = {f"/lib/{n}": n for n in ("CD1/track.wav", "CD2/track.wav", "CD2/Cafe\u0301.WAV")}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("CD1/track.wav", "/lib/CD1/track.wav"),
        ("../lib/CD1/track.wav", "/lib/CD1/track.wav"),
        ("/lib/CD2/track.wav", "/lib/CD2/track.wav"),
        (".\\cd2\\TRACK.wav", "/lib/CD2/track.wav"),
        ("D:\\Sounds\\CD1\\track.wav", "/lib/CD1/track.wav"),
        ("café", "/lib/CD2/Cafe\u0301.WAV"),
        ("track.wav", None),
        ("CD3/track.wav", None),
        ("D1/track.wav", None),
    ],
)
def test_a_name_matches_only_the_one_file_that_it_can_mean(name, path):
    named = Reference((name,))
    assert match_files([named], FILES, ["/lib", "/sheets"]).paths.get(named) == path


def test_another_discs_track_is_not_taken_for_this_ones():
    names = [Reference((f"D:/CD{n}/track.wav",)) for n in (1, 2)]
    assert not match_files(names, {"/lib/CD3/track.wav": "track.wav"}, ["/lib/CD3"]).paths


def test_dates_are_not_stretches_and_a_blank_column_hides_no_other(tmp_path):
    (tmp_path / "s.csv").write_text(
        "file,Start,End,Annotation,Species\na,2024-05-01,2024-05-02,,wren\n"
    )
    [row] = read_sheet(str(tmp_path / "s.csv")).rows
    assert (row.span, row.description, row.fields["Start"]) == (None, "wren", "2024-05-01")
    text = "file,start,end,label\na,23:30,00:15,owl\n"
    assert rows(tmp_path, text, ignore_times=True) == [("a", "owl")]


@pytest.mark.parametrize(
    "times",
    ["2.5;1,200", "2,5;1.200", "2,5;1 200,0", "2,500;1200,000", "2.500;20:00", "2.5e0;1200 s"],
)
def test_times_read_alike_however_their_numbers_are_written(tmp_path, times):
    (tmp_path / "s.csv").write_text(f"file;start;end;label\na;{times};owl\nb;-;-;wren\n")
    assert [row.span for row in read_sheet(str(tmp_path / "s.csv")).rows] == [(2.5, 1200), None]
