"""Files from other programs: genomics, Weka, SVMlight, statistics packages, Parquet and JSON."""

import bz2
import gzip
import json
import re
import struct
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import io as scipy_io
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from sparsight import io
from tests.io.helpers import BOUGHT, FOODS, LISTS, NAN, PADDED, check, check_bought, dense, model_of

IDS = list(BOUGHT.index)
BASKETS = {
    "padded by pandas": (PADDED.to_csv(index=False), None),
    "with pandas' index": (PADDED.to_csv(), list(map(str, range(30)))),
    "numbered headings": (PADDED.set_axis(IDS).add_prefix("dx").rename_axis("who").to_csv(), IDS),
    "quoted": ("".join(f'"{",".join(items)}"\n' for items in LISTS), None),
    "printed by Python": ("".join(f"{items}\n" for items in LISTS), None),
    "from arules": (
        "items,transactionID\n" + "".join(f'"{{{",".join(a)}}}",{b}\n' for a, b in zip(LISTS, IDS, strict=True)),
        IDS,
    ),
    "JSON Lines": ("".join(json.dumps(items) + "\n" for items in LISTS), None),
    "JSON": (json.dumps(LISTS, indent=1), None),
    "JSON by ID": (json.dumps(dict(zip(IDS, LISTS, strict=True))), IDS),
    "JSON records": (pd.DataFrame({"id": IDS, "items": LISTS}).to_json(orient="records", lines=True), IDS),
}


@pytest.mark.parametrize(("content", "ids"), BASKETS.values(), ids=BASKETS)
def test_baskets_from_programs(read, content, ids):
    table = read(content, levels=True)
    check_bought(table, rows=ids)
    check_bought(read(content, like=model_of(table)), rows=ids)
    check(
        read("tea,jam\n\nrice\nrice,salt\n", like=model_of(table)),
        [[0, 1, 0, 0, 1], [0, 0, 1, 0, 0], [0, 0, 1, 1, 0]],
        FOODS,
    )


def test_an_empty_json_list_is_a_basket(read):
    check(read('["tea"]\n[]\n["jam", "tea"]\n'), [[0, 1], [0, 0], [1, 1]], ["jam", "tea"])


def test_columns_before_the_items_are_carried(read):
    frame = pd.concat([pd.DataFrame({"id": IDS, "age": 40}), PADDED.add_prefix("code_")], axis=1)
    table = read(frame.to_csv(index=False))
    check_bought(table)
    assert table.labels == {"age": ["40"] * 30}


@pytest.mark.parametrize(
    "content",
    [
        "The reader is told, in so many words, what to do.\nIt does that.\nThen it stops, and waits.\n" * 9,
        "".join(f"[server]\nhost=left,{at % 2},right\nport=80,{at}\n" for at in range(9)),
        "".join(",".join(f"w{row}x{at}" for at in range(1 + row % 4)) + "\n" for row in range(40)),
    ],
)
def test_what_shows_no_sign_of_baskets_is_not_read_as_them(read, content):
    with pytest.raises(ValueError, match="--layout baskets"):
        read(content, levels=True)


@pytest.mark.parametrize("more", [{}, {"No. isolates": 3, "QC": "", "Avg group size nuc": 812}])
@pytest.mark.parametrize("options", [{}, {"transpose": True}])
@pytest.mark.parametrize("spell", [lambda who: {1: f"{who}_001;{who}_002", 0: ""}, lambda who: {1: 1, 0: 0}])
def test_a_pan_genome_has_isolates_as_rows(read, more, options, spell):
    notes = pd.DataFrame({"Non-unique Gene name": "", "Annotation": "protein, putative", **more}, FOODS)
    genes = pd.concat([notes, BOUGHT.T.apply(lambda column: column.map(spell(column.name)))], axis=1).rename_axis(
        "Gene"
    )
    table = read(genes.to_csv(), **options)
    check_bought(table)
    assert "left out Non-unique Gene name, Annotation" in table.describe()
    check_bought(read(genes.to_csv(), like=model_of(table)))


def test_samples_in_columns_beside_annotations(read):
    check_bought(read(BOUGHT.T.rename_axis("Gene").to_csv(sep="\t"), "presence.Rtab"))
    annotated = BOUGHT.T.assign(length=range(900, 905), taxonomy=list("vwzqu")).to_csv()
    check_bought(read(annotated, transpose=True))
    assert read(annotated, transpose=True, exclude=["p0", "tea"]).shape == (29, 4)


@pytest.mark.parametrize(("prefix", "end"), [("", ""), ("GSM1_", ".gz")])
def test_a_10x_folder(tmp_path, prefix, end):
    scipy_io.mmwrite(tmp_path / "counts", sparse.coo_array(BOUGHT.assign(cd3=9).T.values * 3))
    features = "".join(f"E{food}\t{food}\tGene Expression\n" for food in FOODS) + "cd3\tCD3\tAntibody Capture\n"
    contents = {
        "matrix.mtx": (tmp_path / "counts.mtx").read_text(),
        "features.tsv": features,
        "barcodes.tsv": "\n".join(IDS),
    }
    for name, text in contents.items():
        (tmp_path / f"{prefix}{name}{end}").write_bytes((gzip.compress if end else bytes)(text.encode()))
    for path in (tmp_path, tmp_path / f"{prefix}matrix.mtx{end}"):
        check_bought(table := io.read_table(path))
        assert "Antibody Capture" in table.describe() and not io.holds_images(path)
    assert not io.read_table(tmp_path, threshold=3).values.nnz


def test_anndata_gives_its_counts_and_cell_types(tmp_path):
    anndata = pytest.importorskip("anndata")
    if hasattr(anndata.settings, "allow_write_nullable_strings"):
        anndata.settings.allow_write_nullable_strings = True
    obs = pd.DataFrame({"kind": pd.Categorical(["B", "T"] * 15), "depth": range(30)}, IDS)
    cells = anndata.AnnData(sparse.csr_matrix(BOUGHT.values * 2.5), obs, pd.DataFrame(index=FOODS))
    cells.raw, cells.X = cells.copy(), BOUGHT.values - 0.5
    cells.write_h5ad(tmp_path / "cells.h5ad")
    check_bought(table := io.read_table(tmp_path / "cells.h5ad", levels=True))
    assert table.labels == {"kind": ["B", "T"] * 15} and "left out X, depth" in table.describe()
    check_bought(table := io.read_table(tmp_path / "cells.h5ad", sheet="X", threshold=0, label="depth"))
    assert list(table.labels) == ["kind", "depth"]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_arff_with_comments(read, is_sparse):
    head = (
        "% A shop, and more\n%\n" * 100
        + "@RELATION shop\n"
        + "".join(f"@attribute '{food}' {{ 'n', 'y'}}\n" for food in FOODS)
    )
    lines = [", ".join(f"'{'ny'[cell]}'" for cell in row) + ",town" for row in BOUGHT.values]
    if is_sparse:
        lines = ["{" + ", ".join([*(f"{at} y" for at in np.flatnonzero(row)), "5 town"]) + "}" for row in BOUGHT.values]
    table = read(head + '@attribute "Class" {farm,town}\n@data\n% rows\n' + "\n".join(lines) + "\n%\n", "shop.arff")
    check_bought(table, rows=None)
    assert table.labels == {"Class": ["town"] * 30}


@pytest.mark.parametrize("first", [0, 1])
def test_svmlight_with_comments(read, tmp_path, first):
    dump_svmlight_file(BOUGHT, [1, -1] * 15, str(tmp_path / "shop.svm"), zero_based=not first, comment="a, b")
    table, names = io.read_table(tmp_path / "shop.svm"), [str(at + first) for at in range(5)]
    check(table, BOUGHT, names)
    assert table.labels == {"label": ["1", "-1"] * 15}
    check(read(f"1 {first + 2}:1 9:1\n", like=model_of(table)), [[0, 0, 1, 0, 0]], names)


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_spss_and_stata_values_are_read_by_their_labels(tmp_path, extension):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = (2 - BOUGHT).reset_index(names="id").assign(town=[3, 1, NAN] * 10, keen=[1, 2, 3] * 10)
    labels = {food: {1: "Yes", 2: "No"} for food in FOODS} | {
        "town": {1: "Rye", 3: "Ely"},
        "keen": {1: "cold", 3: "hot"},
    }
    getattr(pyreadstat, f"write_{extension}")(
        frame, str(path := tmp_path / f"a.{extension}"), variable_value_labels=labels
    )
    check_bought(io.read_table(path, exclude="town,keen"))
    read = io.read_table(path, levels=True).to_frame()
    assert read.town[:2].tolist() == ["Ely", "Rye"] and read.town.isna().sum() == 10
    assert read.keen.cat.ordered and list(read.keen.cat.categories) == ["cold", "2", "hot"]


@pytest.mark.parametrize(
    ("start", "library", "extra"), [(b"$FL2@(#)", "pyreadstat", "spss"), (b"\x89HDF\r\n", "anndata", "h5ad")]
)
def test_a_lacking_extra_is_named(read, monkeypatch, start, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ValueError, match=re.escape(f"sparsight[{extra}]")):
        read(start)


def test_parquet_keeps_types_and_consecutive_ids(tmp_path):
    frame = BOUGHT.astype(bool).set_axis(pd.RangeIndex(1001, 1031, name="patient"))
    frame.assign(size=pd.Categorical(["b", "c", "a"] * 10, ["c", "a", "b"], True)).to_parquet(tmp_path / "a.parquet")
    table = io.read_table(tmp_path / "a.parquet", levels=True)
    assert table.carried == {"patient": list(map(str, frame.index))}
    assert list(table.to_frame()["size"].cat.categories) == ["c", "a", "b"]
    signals = np.random.default_rng(0).normal(size=(1200, 2))
    pd.DataFrame(signals, columns=["a", "b"]).to_feather(tmp_path / "a.feather")
    check(io.read_signals(tmp_path / "a.feather"), signals, ["a", "b"])


def test_a_folder_of_parquet_files(tmp_path):
    frame = pd.DataFrame({"id": IDS, "items": LISTS, "shop": ["a"] * 10 + ["b"] * 20})
    parquet.write_to_dataset(pa.Table.from_pandas(frame), tmp_path, partition_cols=["shop"])
    (tmp_path / "_SUCCESS").touch()
    check_bought(table := io.read_table(tmp_path, label="shop"))
    assert table.labels == {"shop": list(frame.shop)}
    BOUGHT.to_parquet(tmp_path / "stray.parquet")
    with pytest.raises(ValueError, match=r"stray\.parquet.*different columns"):
        io.read_table(tmp_path)


def test_a_strict_workbook(tmp_path):
    BOUGHT.to_excel(tmp_path / "usual.xlsx")
    with zipfile.ZipFile(tmp_path / "usual.xlsx") as usual, zipfile.ZipFile(tmp_path / "strict.xlsx", "w") as strict:
        for name in usual.namelist():
            pattern = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument|drawingml)/2006"
            strict.writestr(name, re.sub(pattern, rb"purl.oclc.org/ooxml/\1", usual.read(name)))
    check_bought(io.read_table(tmp_path / "strict.xlsx"))


def test_a_matlab_file_that_also_holds_a_string(tmp_path):
    def element(kind, data):
        return struct.pack("=II", kind, len(data)) + data + bytes(-len(data) % 8)

    scipy_io.savemat(path := tmp_path / "a.mat", {"rows": BOUGHT.values})
    words = element(1, b"title") + element(1, b"MCOS") + element(1, b"string")
    path.write_bytes(path.read_bytes() + element(14, element(6, struct.pack("=II", 17, 0)) + words + element(14, b"")))
    check(table := io.read_table(path), BOUGHT)
    assert "left out title" in table.describe()


def test_bzip2_at_any_level(read):
    check_bought(read(bz2.compress(BOUGHT.to_csv().encode(), 1)))
    check(read("BZh1,b\n1,0\n"), [[1, 0]], ["BZh1", "b"])


def test_real_studies_give_what_their_own_libraries_give(real_data):
    studies = real_data / "studies"
    aml = pd.read_csv(studies / "aml.csv", index_col=0).drop(columns="class")
    check(io.read_table(studies / "aml.csv"), aml, list(aml), list(aml.index))
    roary = pd.read_csv(studies / "gene_presence_absence.csv.gz", index_col=0, dtype=str).iloc[:, 13:].notna().T
    check(io.read_table(studies / "gene_presence_absence.csv.gz"), roary, list(roary), list(roary.index))
    rtab = pd.read_csv(studies / "presence_absence.Rtab.gz", sep="\t", index_col=0).T.dropna()  # a tab ends each line
    check(io.read_table(studies / "presence_absence.Rtab.gz"), rtab, list(rtab), list(rtab.index))
    counts = scipy_io.mmread(studies / "10x/matrix.mtx.gz").T.toarray()
    np.testing.assert_array_equal(dense(io.read_table(studies / "10x").values), counts > 0)
    survey = pd.read_csv(studies / "thanksgiving.csv", dtype=str, keep_default_na=False)
    survey.columns = [" ".join(name.split()) for name in survey]
    table = io.read_table(studies / "thanksgiving.csv", levels=True)
    frame, ticks = table.to_frame(), table.plan.named("tick box")
    assert frame.shape == (1058, 57) and len(ticks) == 38
    np.testing.assert_array_equal(frame[ticks], survey[ticks] != "")
    for name in table.plan.named("category"):
        assert frame[name].astype(object).fillna("").tolist() == survey[name].tolist()


@pytest.mark.filterwarnings("ignore")  # about the age of the file
def test_real_cells_give_what_anndata_gives(real_data):
    cells = pytest.importorskip("anndata").read_h5ad(path := real_data / "studies/pbmc68k_reduced.h5ad")
    check(io.read_table(path), cells.raw.X.toarray() > 0, list(cells.raw.var_names), list(cells.obs_names))


@pytest.mark.parametrize("content", [BOUGHT.to_json(), json.dumps(BOUGHT.to_dict("list"))])
def test_json_whose_keys_may_be_rows_or_columns_is_refused(read, content):
    with pytest.raises(ValueError, match="orient='records'"):
        read(content)
    check_bought(read(BOUGHT.reset_index(names="id").to_json(orient="records")))


def test_pandas_tables_with_margins_or_two_levels_of_names(read):
    check_bought(read(BOUGHT.assign(All=BOUGHT.sum(axis=1)).to_csv() + "All,17,11,12,13,14,67\n"))
    grouped = BOUGHT.set_axis(pd.MultiIndex.from_product([["food"], FOODS]), axis=1).rename_axis("id")
    check_bought(read(grouped.to_csv()))


def test_a_sample_with_high_counts_is_not_taken_for_an_annotation(read):
    counts = BOUGHT.T.assign(p1=[0, 0, 2, 1, 0], p2=range(5, 10)).to_csv()
    assert read(counts, transpose=True, levels=True, ordered="2-6").shape == (30, 5)
    assert read(BOUGHT.T.assign(p2=range(5, 10)).to_csv(), reader=io.read_signals, transpose=True).shape == (30, 5)
