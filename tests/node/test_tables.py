import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node import tables
from node.errors import BadInput

LIST = "Name,Email\nZoë Brandt,zoe@example.org\nAl Okafor,\n"
PEOPLE = [("Zoë Brandt", "zoe@example.org"), ("Al Okafor", "")]


def people(text, encoding="utf-8"):
    return [(person.name, person.email) for person in tables.people(text.encode(encoding))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_delimiters_and_line_ends(encoding, delimiter, newline):
    assert people(LIST.replace(",", delimiter).replace("\n", newline), encoding) == PEOPLE


@pytest.mark.parametrize(
    "text",
    [
        "Members, as of May\n\n" + LIST.replace(",", ";"),
        "Members,,\n,,\n" + LIST.replace("\n", ",\n,,\n"),
        "sep=;\n" + LIST.replace(",", ";"),
        LIST + "-----\nNAME,EMAIL\nTotal: 2\n",
        ' No. , "FULL_NAME", E-Mail\n1, "Zoe\u0308  Brandt", zoe@example.org\n2,Al\u00a0Okafor',
        "Surname;First name;Address;Contact\nBrandt;Zoë;1, High St, Leeds;zoe@example.org\nOkafor;Al;2, Low St",
        "Name,First name,Email\nBrandt,Zoë,zoe@example.org\nOkafor,Al",
        'Member,Name,Notes,Email\n7,Zoë Brandt,"two\nlines",zoe@example.org\n8,Al Okafor',
    ],
)
def test_a_member_list_as_people_keep_it(text):
    assert people(text) == PEOPLE


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "no column of names"),
        (b"Ann\nBob\n", "no column of names"),
        (b"Name\n", "Nobody is listed"),
        (LIST.encode("cp1252"), "Line 2 of the file is not UTF-8"),
        (b"PK\3\4", "workbook"),
        (b"Name\nAnn\n\n ANN\n", "Lines 2 and 4 both name ANN"),
        (b"Name,Email\n,a@example.org\n", "Line 2 has no name"),
        (b"Name\nOkafor, Al\n", "Line 2 has more cells"),
        (b'sep=,\nName\nAnn\n"Bob\nCy\n', "Line 4 is not CSV"),
        (b"Name\n" + b"x" * 200_000, "Line 2 is not CSV"),
        (b"Name" + b",x" * 2_000, "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_line(data, said):
    with pytest.raises(BadInput, match=said):
        tables.people(data)


@given(st.lists(st.text(' \t\r\n,;"=+-@＝a', max_size=6), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_delimiter_the_spreadsheet_expects(row, delimiter):
    written = io.StringIO(tables.write([row]).decode("utf-8-sig"), newline="")
    for cells in csv.reader(written, delimiter=delimiter):
        assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


def test_what_we_write_reads_back():
    rows = [["Name", "Phone"], ["=1+1", "+44 20"], ['O\'Neil; -"Jo"', "a,b\nc"], ["'t Hart", "@x"]]
    assert [row.cells for row in tables.read(tables.write(rows))] == rows
