"""Tables, lists and indexes as people and spreadsheets save them."""

import gzip

import numpy as np
import pytest

from mxlite import MXNetError
from mxlite.cli import _datasets
from mxlite.cli._tables import read_labelled
from mxlite.formats import lists, table, text

ROWS = [[1.5, 2, -3], [1200.5, 0.25, 6]]
CLEAN = "1.5,2,-3\n1200.5,0.25,6\n"
SAME = {
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows code page": ("größe,b,c\n" + CLEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.strip(),
    "blank lines and empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "title and header": "Report for 2024,,\n\na,b,c\n" + CLEAN,
    "comments": "# made by savetxt\n" + CLEAN + "# the end\n",
    "a row put aside": "# 7,8,9\n" + CLEAN + "#end, of 2\n# 7,8,9\n",
    "repeated header": "a,b,c\n1.5,2,-3\na,b,c\n1200.5,0.25,6\n",
    "quotes and thousands": '"1.5","2","-3"\n"1,200.5","0.25","6"\n',
    "decimal commas": "1,5;2;-3\n1.200,5;0,25;6\n",
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "pandas index": ",a,b,c\n0,1.5,2,-3\n1,1200.5,0.25,6\n",
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


def read(path, dtype=np.float32, **options):
    return np.concatenate(list(table.CsvFile(path, **options).blocks(np.dtype(dtype))))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize("form", SAME)
def test_form_of_a_table_does_not_change_its_rows(form, saved):
    assert read(saved(SAME[form]), width=3).tolist() == ROWS
    assert table.CsvFile(saved(SAME[form])).count_rows() == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,\n", r"line 3, column 2 \(b\): the cell is empty"),
        ("1,2\n3,NaN\n", "line 2, column 2: 'NaN' is not a number"),
        ("1,2kg\n3,4\n", "line 1, column 2: '2kg' is not a number"),
        ("1,2\n3\n5,6\n", "line 2: the row has 1 values"),
        ("1,2\n3,1e39\n", "line 2, column 2: '1e39' does not fit"),
        ("1.234;5\n6;7\n", "line 1, column 1: '1.234' could hold a decimal mark or a thousands separator"),
        ("1,5;2\n3.5;4\n", "line 2, column 1: '3.5' is not a number with the file's decimal mark"),
        ("#DIV/0!\n1\n2\n", "line 1, column 1: '#DIV/0!' is not a number"),
        ('""\n1\n2\n', "line 1, column 1: the cell is empty"),
        ('1\n""\n2\n', "line 2, column 1: the cell is empty"),
        ("1,2\n#3,4\n", "line 2, column 1: '#3' is not a number. If this line is a comment"),
        pytest.param("1,2\n" + "1," * 2**20, "line 2 has more than 1048576 characters", id="long line"),
        (b"1,2\n" * 9 + b"\x81,2\n", "line 10 is damaged, or in an encoding"),
        ("a,b\n", "only text"),
        (b"PK\x03\x04....", "zip archive"),
    ],
)
def test_doubtful_cell_is_named_with_its_line_and_column(content, message, saved):
    with pytest.raises(MXNetError, match=f"t.csv.*{message}"):
        read(saved(content))


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("1.234;5\n", {"decimal": ","}, [[1234, 5]]),
        ("1,\nNA,2\n", {"missing": -1}, [[1, -1], [-1, 2]]),
        ("0,1\n2,3\n", {"header": True}, [[2, 3]]),
        ("2024\n2,3\n", {"skip_rows": 1}, [[2, 3]]),
        ("1:2\n", {"delimiter": ":"}, [[1, 2]]),
        (f"{2**53 + 1}\n", {"dtype": np.int64}, [[2**53 + 1]]),
    ],
)
def test_options_settle_what_the_file_cannot(content, options, rows, saved):
    assert read(saved(content), **options).tolist() == rows


def test_empty_cell_between_a_title_and_the_header_is_no_row(saved):
    assert read(saved('Report\n""\nlabel\n1\n2\n')).tolist() == [[1], [2]]


def test_line_numbers_run_on_across_blocks(saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 64)
    with pytest.raises(MXNetError, match="line 402, column 2"):
        read(saved("a,b\n" + "1,2\n" * 400 + "1,x\n"))


def test_words_become_classes_in_sorted_order(saved):
    found = read_labelled(saved("x,Kind,y\n1,dog,2\n3,cat,4\n5,dog,6\n"), "kind")
    assert (found.classes, found.labels.tolist()) == (["cat", "dog"], [1, 0, 1])
    assert found.features.tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    "classes", [("#ai", "news"), ("#ai", "#ml"), ("# 1", "a"), ("A", "a"), (43211500, 43211501), (10**19, 10**19 + 1)]
)
def test_classes_stay_apart(classes, saved):
    content = "# a note\nkind,x\n" + "".join(f"{classes[row % 2]},{row}\n" for row in range(4))
    found = read_labelled(saved(content), "kind")
    assert (found.classes, found.labels.tolist()) == (list(map(str, classes)), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,kind\n1,cat\n2,Cat\n", "'Cat' and 'cat' could be one class or two"),
        ("kind,x\ncat,1\n# cat,2\n", "'# cat' and 'cat'"),
        ("x,kind\n1,cat\ninf,dog\n", r"line 3, column 1 \(x\): 'inf' is infinite"),
        ("x,kind\n20000000,cat\n20000001,dog\n", "column x: float32 cannot hold"),
        ("x,kind\n,ant\n1,cat\n2,dog\n", r"line 2, column 1 \(x\): the cell is empty"),
        ("x,kind\n1,0.5\n2,1\n", "as words or whole numbers"),
        ("0,1\n0.5,1\n0.7,0\n", "header 0, 1"),
    ],
)
def test_doubtful_training_table_is_refused(content, message, saved):
    with pytest.raises(MXNetError, match=message):
        read_labelled(saved(content), "kind")


def test_names_in_a_table_cannot_steer_the_terminal(saved, tmp_path):
    path = saved("x\x1b[2J,kind\n" + "1,a\n2,b\x1b[2J\n" * 5)
    assert _datasets.load(path, "kind", None, None, tmp_path).description.endswith("(a, b\\x1b[2J)")
    with pytest.raises(MXNetError, match=r"one of x\\x1b"):
        _datasets.load(path, None, None, None, tmp_path)


def test_windows_letter_reads_the_same_far_down_a_list(saved):
    content = "".join(f"{row}\t0\timage{row}.jpg\n" for row in range(6000)) + "6000\t0\tcafé.jpg\n"
    assert lists.read_list(saved(content.encode("cp1252")))[6000][1] == "café.jpg"


@pytest.mark.parametrize(
    "content",
    [
        "7\t1.5\ta b.jpg\n".encode("utf-16"),
        "index\tlabel\tpath\r\n\r\n7\t1.5\ta b.jpg\r\n",
        "7.0\t1.5\ta b.jpg",
        "7;1,5;a b.jpg\n",
        "7 1.5 a b.jpg\n",
    ],
)
def test_form_of_a_list_does_not_change_it(content, saved):
    found = lists.read_list(saved(content))
    assert [(key, label.tolist(), name) for key, (label, name) in found.items()] == [(7, [1.5], "a b.jpg")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\t0\ta\n1\t0\tb\n", "line 2: the index 1 is used twice"),
        ("1\tinf\ta\n", "line 1, column 2"),
        ("1\ta\n", "line 1"),
        ("1\t20000001\ta\n", "line 1 holds the whole number"),
        ("7.000\t1\ta\n", "line 1"),
    ],
)
def test_bad_line_of_a_list_is_named(content, message, saved):
    with pytest.raises(MXNetError, match=f"t.csv, {message}"):
        lists.read_list(saved(content))


def test_index_may_be_saved_on_windows(saved):
    assert list(lists.read_index(saved("\ufeff3\t0\r\n\r\n1\t40\r\n"))) == [(3, 0), (1, 40)]
