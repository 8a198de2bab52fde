from unicodedata import normalize

import pytest

from pipeline.evaluation.labels import read_labels
from pipeline.evaluation.rules import Truth
from synth.errors import InputError

HEADER = "file,label,x0,y0,x1,y1\n"
CLEAN = HEADER + "in/café 1.jpg,open,1,2,30.5,40\nin/2.jpg,,,,,\nin/café 1.jpg,fist,50,60,70,80\n"
EXPECTED = {
    "café 1.jpg": (Truth("open", (1, 2, 30.5, 40)), Truth("fist", (50, 60, 70, 80))),
    "2.jpg": (),
}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in").mkdir()
    for name in EXPECTED:
        (tmp_path / "in" / name).touch()

    def write(text, encoding="utf-8"):
        path = tmp_path / "labels.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


def reordered(text):
    return "".join(",".join(["x", *line.split(",")[::-1]]) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": normalize("NFD", CLEAN),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace("30.5", "30,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "capital header": CLEAN.replace(HEADER, HEADER.upper()),
    "title and gaps": "My hands, 2024\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
    "other columns": reordered(CLEAN),
    "short row": CLEAN.replace(",,,,,", ""),
    "pasted twice": CLEAN + CLEAN,
    "another path": CLEAN.replace("in/café 1.jpg,fist", "./in/../in/café 1.jpg,fist"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_tables_as_people_save_them(table, text):
    assert {photo.path.name: photo.objects for photo in read_labels(table(text))} == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "header lacks file, label"),
        ("file,label,x,y,w,h\n", "header lacks x0, y0, x1, y1"),
        ("file,label,label,x0,y0,x1,y1\n", 'two columns are named "label"'),
        (HEADER, "no row"),
        (HEADER + "\nin/3.jpg,open,1,2,3,4", 'line 3: there is no photo "in/3.jpg"'),
        (HEADER + "x" * 5000 + ",open,1,2,3,4", "there is no photo"),
        (HEADER + ",open,1,2,3,4", "file cell is empty"),
        (HEADER + "in/2.jpg,,1,2,3,4", "no label"),
        (HEADER + "in/2.jpg,open,1,2,nan,4", 'x1 is "nan"'),
        (HEADER + "in/2.jpg,open,1,2,3", 'y1 is ""'),
        (HEADER + 'in/2.jpg,open,1,2,"1,200",4', "decimal or a number of thousands"),
        (HEADER + "in/2.jpg,open,1,2,30,5,40", "more cells than columns"),
        (HEADER + "in/2.jpg,open,100,100,40,40", "not its width and height"),
        (HEADER + "in/2.jpg,open,0.1,0.1,0.5,0.5", "fractions"),
    ],
)
def test_errors_name_the_cause(table, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(table(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_get_advice(table, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_labels(table(CLEAN, encoding))


def test_subsets_go_by_the_number_in_the_name(table):
    assert [photo.path.name for photo in read_labels(table(CLEAN), "even")] == ["2.jpg"]
    assert [photo.path.name for photo in read_labels(table(CLEAN), "odd")] == ["café 1.jpg"]
