"""Text tables, as people save them."""

import bz2
import gzip
import lzma
import zipfile
from io import BytesIO

import pytest

from sparsight import io
from tests.io.helpers import NAN, check

CLEAN = "id,fever,café,sore throat\nann,1,0,1\nbob,0,0,1\ncy,1,?,0\n"
VALUES = [[1, 0, 1], [0, 0, 1], [1, NAN, 0]]
COLUMNS, ROWS = ["fever", "café", "sore throat"], ["ann", "bob", "cy"]


def zipped(data):
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", data)
    return file.getvalue()


RESAVED = {
    "clean": CLEAN,
    **{f"separator {separator!r}": CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " ; ")},
    **{f"line end {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", " \n")},
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    **{pack.__module__: pack(CLEAN.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress, zipped)},
    **{f"{yes}/{no}": CLEAN.replace("1", yes).replace("0", no) for yes, no in [("Yes", "NO"), ("y", "N"), ("T", "F")]},
    **{f"missing {word!r}": CLEAN.replace("?", word) for word in ("", " ", "NA", "n/a", "NaN", "#N/A", "null")},
    "booleans": CLEAN.replace("1", "TRUE").replace("0", "false"),
    "decimal point": CLEAN.replace("0", "0.0").replace("1", "1.0"),
    "decimal comma": CLEAN.replace(",", ";").replace("0", "0,0").replace("1", "1,0"),
    "spaces": CLEAN.replace("sore throat", '"sore throat"').replace(",", "   "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "line break in a name": CLEAN.replace("sore throat", '"sore\nthroat"'),
    "no last line end": CLEAN.strip(),
    "title": "Ward survey\n" + CLEAN,
    "title with a comma": "Ward survey, second wave\n\n" + CLEAN,
    "padded title": "Ward survey,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-03-02\nVersion,1\n" + CLEAN,
    "comments": "# made by a script, twice, or, more\n" + CLEAN.replace("bob", "# checked\nbob"),
    "group headings": ",signs,signs,signs\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": "\n" + CLEAN.replace("bob", ",,,\nbob") + ",,,\n\n",
    "empty margin": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "header again": CLEAN.replace("cy", CLEAN.splitlines()[0] + "\ncy"),
    "totals": CLEAN + "Total,2,0,2\n",
    "footnote": CLEAN + "\nCounted on the ward,,,\n",
    "pandas index": CLEAN.replace("id,", ","),
    "R row names": CLEAN.replace("id,", ""),
}


@pytest.mark.parametrize("content", RESAVED.values(), ids=RESAVED)
def test_a_resaved_table_reads_like_the_clean_one(read, content):
    check(read(content), VALUES, COLUMNS, ROWS)


@pytest.mark.parametrize(
    ("content", "values", "columns", "rows"),
    [
        ("1,0\n0,1\n", [[1, 0], [0, 1]], None, None),
        ("1,0,1", [[1, 0, 1]], None, None),
        ("1\n0\n1\n", [[1], [0], [1]], None, None),
        ("yes\nno\n", [[1], [0]], None, None),
        ("fever\nyes\nno\n", [[1], [0]], ["fever"], None),
        ("a,b\n1,0\n", [[1, 0]], ["a", "b"], None),
        ("x,y\n1,0\n0,0\n", [[1, 0], [0, 0]], ["x", "y"], None),
        ("y,n,?\nn,n,y\n", [[1, 0, NAN], [0, 0, 1]], None, None),
        ("?,?,?\n1,0,1\n", [[NAN] * 3, [1, 0, 1]], None, None),
        ("0,1,2\n1,0,1\n0,0,1\n", [[1, 0, 1], [0, 0, 1]], ["0", "1", "2"], None),
        (",0,1\n0,1,0\n1,0,0\n2,1,1\n", [[1, 0], [0, 0], [1, 1]], ["0", "1"], ["0", "1", "2"]),
        (",a,b\n0,1,0\n1,0,0\n", [[1, 0], [0, 0]], ["a", "b"], ["0", "1"]),
        ("2019,2020\n1,0\n0,0\n", [[1, 0], [0, 0]], ["2019", "2020"], None),
        ("id,a\n007,1\n012,0\n", [[1], [0]], ["a"], ["007", "012"]),
        ("country,a\nNA,1\nNO,0\nDE,1\nFR,1\n", [[1], [0], [1], [1]], ["a"], ["NA", "NO", "DE", "FR"]),
        ("has_id,a\n1,0\n1,1\n0,0\n", [[1, 0], [1, 1], [0, 0]], ["has_id", "a"], None),
        ("a,b,patient_id\n1,0,17\n0,1,4\n", [[1, 0], [0, 1]], ["a", "b"], ["17", "4"]),
        ("ann,1,0\nbob,0,1\n", [[1, 0], [0, 1]], ["column 2", "column 3"], ["ann", "bob"]),
        ("Survey\n1,0,1\n0,0,1\n", [[1, 0, 1], [0, 0, 1]], None, None),
        ("id,a\nShell,1\nTotal,0\n", [[1], [0]], ["a"], ["Shell", "Total"]),
        ("patient,a\n17,1\n40,0\n52,0\n", [[1], [0], [0]], ["a"], ["17", "40", "52"]),
        ("| id | a |\n|---|--:|\n| p1 | 1 |\n| p2 | 0 |\n", [[1], [0]], ["a"], ["p1", "p2"]),
        ("a,a,b\n1,0,1\n", [[1, 0, 1]], ["a", "a.1", "b"], None),
        ("id,'=a,'-b\n'@x,1,0\n", [[1, 0]], ["=a", "-b"], ["@x"]),
        ("a,b,c\n1,0,\n0,1,\n", [[1, 0, NAN], [0, 1, NAN]], ["a", "b", "c"], None),
        ("名前,熱\n太郎,1\n花子,0\n", [[1], [0]], ["熱"], ["太郎", "花子"]),
    ],
)
def test_headers_and_ids_are_told_from_data(read, content, values, columns, rows):
    check(read(content), values, columns, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b,c\n", "no rows"),
        ("a,b\n1,0\n0,maybe\n", "column 'b' holds 'maybe' in line 3.*--missing"),
        ("a,b\nmaybe,0\n0,1\n1,1\n", "column 'a' holds 'maybe' in line 2"),
        ("a,has_id\n1,0\n0,1\n1,1\n0,maybe\n", "column 'has_id' holds 'maybe'"),
        ("a,b\n1,0\n0,inf\n", "'inf' in line 3"),
        ("a,legs\n1,4\n0,0\n1,2\n", "--exclude legs.*--one-hot legs.*--threshold"),
        ("a,b\n0.5,1.5\n0.1,3\n", "--threshold"),
        ("a,b\n1,2\n2,2\n1,1\n", "--yes=1 --no=2, or --yes=2 --no=1"),
        ("1,2\n2,2\n1,1\n2,1\n", "--yes=1 --no=2"),
        ("1,-1\n-1,-1\n1,1\n", "--yes=1 --no=-1"),
        ("id,a,b\nann,x,\nbob,,x\n", "--blank absent or --blank missing"),
        ("a,b\n1,\n,1\n", "--blank absent"),
        ("a,b\n✓,\n,✓\n", "--blank absent"),
        ("a,b\n1,NA\nNA,1\n", "--blank absent"),
        ("a,b\nyes,x\nno,\n", "--blank absent"),
        ("a,b\n1,n\n0,f\n1,n\n", "column 'b' holds 'f'"),
        ("a,b,c\n1,0,1\n0,1\n1,1,0\n", "line 3 has 2 cells where 3"),
        ("a,b,c\n1,0,1\n1,1,0\n0,1,0,1\n", "line 4 has 4 cells where 3"),
        ("1,0,1\n0,1,1\n1,1", "line 3 has 2 cells where 3"),
        ("hot,loud\nFever?,Cough?\n1,0\n0,1\n1,1\n", "lines 1 and 2 both look like column names"),
        ('id,a\n"ann,1\nbob,0\n', "line 2 is not valid CSV"),
        ('[{"a": 1}', "line 1 is not valid JSON"),
        ("1 3:1 7:1\n0 2:x\n", "not valid SVMlight"),
        ("<table><tr>", "HTML"),
        ("a,b\non,off\non,on\noff,on\n", "column 'a' holds 'on'"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or password-protected Excel"),
    ],
)
def test_what_is_ambiguous_or_wrong_gets_its_cause_and_remedy(read, content, message):
    with pytest.raises(ValueError, match=rf"Cannot read .*table\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "values", "columns"),
    [
        ("a,b\nx,\n,\n,X\n", {"blank": "absent"}, [[1, 0], [0, 0], [0, 1]], ["a", "b"]),
        ("a,b\n,\nx,\n,\n", {"blank": "absent"}, [[0, 0], [1, 0], [0, 0]], ["a", "b"]),
        ("a,b\nx,\n?,x\n", {"blank": "absent"}, [[1, 0], [NAN, 1]], ["a", "b"]),
        ("a,b,c\nx\n,,x\n", {"blank": "absent"}, [[1, 0, 0], [0, 0, 1]], ["a", "b", "c"]),
        ("a,b\nx,\n,x\n", {"blank": "missing"}, [[1, NAN], [NAN, 1]], ["a", "b"]),
        ("a,b\n1,NA\nNA,1\n", {"blank": "absent"}, [[1, 0], [0, 1]], ["a", "b"]),
        ("a,b\n1,2\n2,9\n", {"yes": 2, "no": 1, "missing": 9}, [[0, 1], [1, NAN]], ["a", "b"]),
        ("a,b\nOn,off\n1,0\n", {"yes": "on", "no": "OFF"}, [[1, 0], [1, 0]], ["a", "b"]),
        ("a,b,c\n0.5,7,yes\n3,,no\n", {"threshold": 2}, [[0, 1, 1], [1, NAN, 0]], ["a", "b", "c"]),
        ("a,b,c\n1,7,0\n0,8,1\n", {"exclude": "B"}, [[1, 0], [0, 1]], ["a", "c"]),
        ("a,b,c\n1,7,9\n0,8,9\n", {"exclude": "2-3"}, [[1], [0]], ["a"]),
        ("a,b\n1,10\n0,2.0\n0,?\n", {"one_hot": "b"}, [[1, 0, 1], [0, 1, 0], [0, NAN, NAN]], ["a", "b=2.0", "b=10"]),
        (
            "g,h\nAa,red\naa,Red\nAa,red\n",
            {"one_hot": "all"},
            [[1, 0, 1], [0, 1, 1], [1, 0, 1]],
            ["g=Aa", "g=aa", "h=red"],
        ),
        ("a,b\n1,1\n1,0\n", {"min_count": 2}, [[1], [1]], ["a"]),
        ("0,1\n1,1\n", {"header": 1}, [[1, 1]], ["0", "1"]),
        ("a:b\n1:0\n", {"separator": ":"}, [[1, 0]], ["a", "b"]),
        ("жар,сыпь\n1,0\n".encode("cp1251"), {"encoding": "windows-1251"}, [[1, 0]], ["жар", "сыпь"]),
        ("a,b\n1,0\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, [[1, 0]], ["a", "b"]),
    ],
)
def test_options_settle_it(read, content, options, values, columns):
    check(read(content, **options), values, columns)


def test_saying_that_2_is_yes_does_not_leave_1_meaning_yes_too(read):
    with pytest.raises(ValueError, match="--no"):
        read("a,b\n1,2\n2,1\n", yes=2)


def test_a_column_that_does_not_exist_is_refused(read):
    with pytest.raises(ValueError, match=r"--exclude names 'fevr'.*fever"):
        read(CLEAN, exclude="fevr")


@pytest.mark.parametrize("top", ["gene,", "Genes by patient\ngene,", ",", ""])
def test_samples_in_columns(read, top):
    content = top + "ann,bob,cy\nfever,1,0,1\ncafé,0,0,?\nsore throat,1,1,0\n"
    check(read(content, transpose=True), VALUES, COLUMNS, ROWS)


def test_labels_are_carried_and_everything_is_said_in_one_line(read):
    table = read("Votes\nid,party,a,b,class\n7,red,y,n,3\n8,blue,?,y,4\n", label="party")
    assert table.carried == {"id": ["7", "8"], "party": ["red", "blue"], "class": ["3", "4"]}
    assert table.describe() == (
        "2 rows x 2 columns (a, b); 25.0% missing; IDs from id (7, 8); labels from party (red, blue); "
        "labels from class (3, 4); skipped 1 line above the table"
    )


@pytest.mark.parametrize(
    "content",
    [
        "id,a,b\ns1,1234.5,-0.25\ns2,,3e2\n",
        "id;a;b\ns1;1.234,5;-0,25\ns2;NA;300\n",
        'id,a,b\ns1,"1,234.5",−0.25\ns2,?,300\n',
    ],
)
def test_signals_keep_their_numbers(read, content):
    check(read(content, reader=io.read_signals), [[1234.5, -0.25], [NAN, 300]], ["a", "b"], ["s1", "s2"])


@pytest.mark.parametrize("content", ["a;b\n1,234;5\n2,500;7\n", "a,b\n" + "".join(f"1.5,{n} kg\n" for n in range(30))])
def test_signals_that_are_not_plainly_numbers_are_refused(read, content):
    with pytest.raises(ValueError, match="not a number"):
        read(content, reader=io.read_signals)


def test_signals_without_a_header_lose_no_row_or_column(read):
    check(read("5,2,9\n1,7,3\n2,8,4\n", reader=io.read_signals), [[5, 2, 9], [1, 7, 3], [2, 8, 4]])


def test_numbers_can_name_the_columns_of_signals(read):
    check(
        read("400,410,420,430,440\n5,2,9,1,1\n", reader=io.read_signals),
        [[5, 2, 9, 1, 1]],
        ["400", "410", "420", "430", "440"],
    )
    table = read("gene,17,5\np1,8,9\np2,7,9\np3,8,2\n", reader=io.read_signals)
    check(table, [[8, 9], [7, 9], [8, 2]], ["17", "5"], ["p1", "p2", "p3"])


@pytest.mark.parametrize(("yes", "no", "n_rows"), [("True", "False", 3), ("1.0", "0.0", 3), ("1", "0", 4)])
def test_pandas_numbers_over_two_columns_are_a_header_if_the_values_are_spelled_otherwise(tmp_path, yes, no, n_rows):
    (path := tmp_path / "table.csv").write_text(f"0,1\n{yes},{no}\n{no},{no}\n{yes},{yes}\n")
    assert io.read_table(path).shape == (n_rows, 2)
