"""Tables, lists and indexes as people and spreadsheets save them."""

import gzip

import numpy as np
import pytest

from mxlite import MXNetError
from mxlite.formats import lists, table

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


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize("form", SAME)
def test_form_of_a_table_does_not_change_its_rows(form, saved):
    assert table.read(saved(SAME[form]), width=3)[0].tolist() == ROWS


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
        ("a,b\n", "only text"),
        (b"PK\x03\x04....", "zip archive"),
    ],
)
def test_doubtful_cell_is_named_with_its_line_and_column(content, message, saved):
    with pytest.raises(MXNetError, match=f"t.csv.*{message}"):
        table.read(saved(content))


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
    assert table.read(saved(content), **options)[0].tolist() == rows


def test_empty_cell_between_a_title_and_the_header_is_no_row(saved):
    assert table.read(saved('Report\n""\nlabel\n1\n2\n'))[0].tolist() == [[1], [2]]


def test_line_numbers_run_on_across_blocks(saved, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CHARACTERS", 64)
    with pytest.raises(MXNetError, match="line 402, column 2"):
        table.read(saved("a,b\n" + "1,2\n" * 400 + "1,x\n"))


def test_words_become_classes_in_sorted_order(saved):
    found = table.read_labelled(saved("x,Kind,y\n1,dog,2\n3,cat,4\n5,dog,6\n"), "kind")
    assert (found.classes, found.labels.tolist(), found.feature_names) == (["cat", "dog"], [1, 0, 1], ["x", "y"])
    assert found.features.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_training_table_reports_respelt_classes_and_infinities(saved):
    with pytest.warns(UserWarning, match="'Cat' and 'cat' are two classes"):
        table.read_labelled(saved("x,kind\n1,cat\n2,Cat\n"), "kind")
    with pytest.raises(MXNetError, match=r"line 3, column 1 \(x\): 'inf' is infinite"):
        table.read_labelled(saved("x,kind\n1,cat\ninf,dog\n"), "kind")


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
        ("7.000\t1\ta\n", "line 1"),
    ],
)
def test_bad_line_of_a_list_is_named(content, message, saved):
    with pytest.raises(MXNetError, match=f"t.csv, {message}"):
        lists.read_list(saved(content))


def test_index_may_be_saved_on_windows(saved):
    assert list(lists.read_index(saved("\ufeff3\t0\r\n\r\n1\t40\r\n"))) == [(3, 0), (1, 40)]
