import numpy as np
import pytest
from scipy import sparse

from sparsight import io
from tests.io.helpers import check

BASKETS = "whole milk,bread\njam\nbread,jam,tea\ntea,whole milk\nbread\n"
VALUES = [[1, 0, 0, 1], [0, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1], [1, 0, 0, 0]]
ITEMS = ["bread", "jam", "tea", "whole milk"]
IDS = ["t1", "t2", "t3", "t4", "t5"]
PADDED = "".join(line + "," * (2 - line.count(",")) + "\n" for line in BASKETS.splitlines())
WITH_IDS = "".join(f"{name},{line}\n" for name, line in zip(IDS, BASKETS.splitlines(), strict=True))
PAIRS = "".join(
    f"{name},{item}\n" for name, line in zip(IDS, BASKETS.splitlines(), strict=True) for item in line.split(",")
)

RESAVED = {
    "clean": BASKETS,
    "semicolons": BASKETS.replace(",", "; "),
    "tabs": BASKETS.replace(",", "\t"),
    "padded": PADDED,
    "padded with NA": PADDED.replace(",,", ",NA,NA"),
    "header": "Item 1,Item 2,Item 3\n" + PADDED,
    "short header": "items\n" + BASKETS,
    "title": "Till 4, March\n\n" + BASKETS,
    "comments": "# till 4\n" + BASKETS + "# end\n",
    "counts": "".join(f"{line.count(',') + 1},{line}\n" for line in BASKETS.splitlines()),
    "other case and a repeat": BASKETS.replace("jam\n", "jam,JAM\n").replace("tea,whole milk", "tea,whole  milk"),
    "empty lines": BASKETS.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("content", RESAVED.values(), ids=RESAVED)
def test_baskets_as_people_save_them(read, content):
    table = read(content)
    assert isinstance(table.values, sparse.csr_array)
    check(table, VALUES, ITEMS)


@pytest.mark.parametrize("content", [WITH_IDS, "order_id,items\n" + WITH_IDS, PAIRS, "order,product\n" + PAIRS])
def test_ids_are_not_items(read, content):
    check(read(content), VALUES, ITEMS, IDS)


@pytest.mark.parametrize("write", [",".join, "; ".join, repr])
def test_a_whole_basket_in_one_cell(read, write):
    lines = [f'{name},"{write(line.split(","))}"\n' for name, line in zip(IDS, BASKETS.splitlines(), strict=True)]
    check(read("id,items\n" + "".join(lines), layout="baskets"), VALUES, ITEMS, IDS)


def test_fimi_items_are_in_numeric_order(read):
    check(read("2 10 \n1\n1 2 30\n", "retail.dat"), [[0, 1, 1, 0], [1, 0, 0, 0], [1, 1, 0, 1]], ["1", "2", "10", "30"])


def test_first_items_that_occur_once_are_not_ids(read):
    assert read("1 5\n2 5 6\n3\n", "few.dat").column_names == ["1", "2", "3", "5", "6"]


def test_fimi_baskets_of_one_size(read):
    table = read("".join(f"{1 + n % 2} {3 + n % 3} {7 + n % 2}\n" for n in range(12)), "chess.dat")
    assert table.column_names == ["1", "2", "3", "4", "5", "7", "8"]
    assert table.values.sum() == 36


def test_a_first_line_that_may_be_a_title_is_asked_about(read):
    with pytest.raises(ValueError, match="--header 1 to skip it, or --header 0"):
        read("March sales\n" + BASKETS * 2)
    check(read("March sales\n" + BASKETS * 2, header=1), VALUES * 2, ITEMS)


def test_pairs_need_not_be_together(read):
    check(read("9,tea\n3,jam\n9,jam\n9,tea\n"), [[1, 1], [1, 0]], ["jam", "tea"], ["9", "3"])


def test_pairs_among_other_columns(read):
    content = "day,who,what\nmon,ann,tea\nmon,ann,jam\ntue,bob,tea\n"
    with pytest.raises(ValueError, match="--layout pairs"):
        read(content)
    with pytest.raises(ValueError, match="--id and --item"):
        read(content, layout="pairs")
    table = read(content, id="who", item="what", label="day")
    check(table, [[1, 1], [0, 1]], ["jam", "tea"], ["ann", "bob"])
    assert table.labels == {"day": ["mon", "tue"]}


def test_a_first_pair_that_may_be_a_header_is_asked_about(read):
    with pytest.raises(ValueError, match="--header 1 or --header 0"):
        read("cy,salt\nann,tea\nann,jam\nbob,tea\n")


def test_rare_and_unwanted_items_are_left_out(read):
    check(read(BASKETS, min_count=3), np.array(VALUES)[:, :1], ["bread"])
    check(read(BASKETS, exclude="Whole Milk,tea"), np.array(VALUES)[:, :2], ["bread", "jam"])


@pytest.mark.parametrize(
    "content",
    [
        "colour,size,shape\n" + "red,big,round\nblue,small,\nred,small,flat\nblue,big,\n" * 3,
        "Title\n" + "3,5,4\n2,7,9\n8,4,6\n" * 4 + "5,3",
        "cats,dogs,fish\n" + "3,5,4\n4,3,\n5,4,3\n3,4,\n" * 3,
        "age,income\n" + "".join(f"{20 + n * 7 % 30},{100 + n * 13}\n" for n in range(60)),
        "apple,milk\nbread,tea\napple,tea\nbread,milk\n",
    ],
)
def test_other_tables_are_not_taken_for_baskets(read, content):
    with pytest.raises(ValueError, match=r"not yes or no|cells where"):
        read(content)


@pytest.mark.parametrize(("top", "options"), [("item1,item2,item3", {}), ("Till 4\n", {}), ("Till 4", {"header": 1})])
def test_a_title_that_comes_again_where_files_were_joined_is_no_basket(tmp_path, top, options):
    part = top + "\n" + "milk,bread\ntea\nbread,jam,tea\n" * 8
    (path := tmp_path / "joined.csv").write_text(part * 2)
    table = io.read_table(path, **options)
    assert table.shape == (48, 4) and "skipped 1 repeat" in table.describe()
    if options:
        with pytest.raises(ValueError, match="may be a title"):
            io.read_table(path)
