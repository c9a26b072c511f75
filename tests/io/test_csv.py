import random
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests.support import clustered

pytestmark = pytest.mark.filterwarnings("error::daskmetrics.DataWarning")
CLEAN = "id,cluster\n1,a\n2,a\n3,é\n4,b\n"


def read(tmp_path, text, column="cluster", encoding="utf-8", **options):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    source = f"{tmp_path}/a.csv#{column}"
    rows = dm.plan(labels_true=source, labels_pred=source).n_rows
    table = dm.contingency(range(rows), source, **options)
    return table.pred_labels[table.to_sparse().indices].tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",a", ',"a"'),
        CLEAN.rstrip(),
        CLEAN.replace("id,cluster", "ID,Cluster"),
        "\ufeff" + CLEAN,
        "Results, by cluster\n\n" + CLEAN,
        "cluster\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeffRun 7;\r\n;\r\n" + CLEAN.replace(",", ",5;").replace("\n", "\r\n"),
        "cluster\na\na\né\nb\n\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == ["a", "a", "é", "b"]


def test_whole_numbers_are_numbers_and_keep_every_digit(tmp_path):
    assert read(tmp_path, f"cluster\n1\n1.0\n-1\n{2**63 + 1}\n") == [1, 1, -1, 2**63 + 1]


@pytest.mark.parametrize("gap", ["", "NA", "nan"])
def test_gaps_among_numbers_are_missing(tmp_path, gap):
    text = f"id,cluster\n1,5\n2,{gap}\n3,6\n"
    assert read(tmp_path, text, missing="drop") == [5, 6]
    with pytest.raises(dm.InputError, match="1 missing label"):
        read(tmp_path, text)


def test_any_run_of_spaces_is_one_space(tmp_path):
    assert read(tmp_path, "cluster\nB cell\nB\u00a0cell\nB  cell \n") == ["B cell"] * 3


@pytest.mark.parametrize("cell", ["Total", "sum", "None", "Na", "eu", "EU.", "\uff25\uff35"])
def test_other_text_is_a_label_as_written(tmp_path, cell):
    assert read(tmp_path, f"cluster\nEU\n{cell}\n") == ["EU", cell]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('"","cluster"\n"1","EU"\n"2",NA\n"3","NA"\n', ["EU", "NA"]),
        ('"cluster"\n"EU"\n"AS"\nNA\n', ["EU", "AS"]),
        ('id,cluster\n1,EU\n2,NA\n3,"NA"\n', ["EU", "NA"]),
        ("id,cluster\n1,T cell\nNA,NA\n3,B cell\n", ["T cell", "B cell"]),
        ("id, cluster\n1, T cell\n2,  NA\n3, B cell\n", ["T cell", "B cell"]),
        ("id,cluster\n1,T cell\n2,NA,\n3,B cell\n", ["T cell", "B cell"]),
        *(
            (f"id,cluster\n1,EU\n2,{gap}\n3,AS\n", ["EU", "AS"])
            for gap in ("NULL", "nan", "#N/A", "\\N")
        ),
    ],
)
def test_a_marker_without_quotes_is_missing(tmp_path, text, labels):
    assert read(tmp_path, text, missing="drop") == labels
    with pytest.raises(dm.InputError, match="1 missing label"):
        read(tmp_path, text)


def records(n=120):
    X, true, pred = clustered(n)
    columns = {"id": [f"r{row}" for row in range(n)], "true": [f"c{label}" for label in true]}
    return pd.DataFrame(columns | {"cluster": pred, "x": X[:, 0]})


def with_row(frame, place, *cells):
    rows = frame.to_numpy().tolist()
    rows.insert(place, cells)
    return pd.DataFrame(rows, columns=frame.columns, dtype=object).to_csv(index=False)


@pytest.fixture(params=[200, 2**22], ids=["many batches", "one batch"])
def batches(request, internals):
    internals.set(csv_batch_bytes=request.param)


@pytest.mark.usefixtures("batches")
def test_a_row_that_is_surely_no_record_is_left_out(tmp_path):
    frame, path = records(), tmp_path / "a.csv"
    sums = frame.cluster.sum(), frame.x.sum()
    for text in (
        with_row(frame, 120, "Total", "all", *sums),
        with_row(frame, 120, "", "Grand total:", "", sums[1]),
        with_row(frame, 0, "SUM", "", *sums),
        with_row(frame, 0, "", "[name]", "[-]", "(mm)"),
        with_row(frame, 0, "", "", "-", "-"),
    ):
        assert read(tmp_path, text) == frame.cluster.tolist()
        found = dm.silhouette_score(f"{path}#x", frame.set_index("id")["true"])
        assert found == pytest.approx(dm.silhouette_score(frame[["x"]], frame["true"]))


@pytest.mark.usefixtures("batches")
def test_a_row_that_may_be_no_record_is_refused(tmp_path):
    frame = records()
    for place, cells, kind in [
        (120, ("Total", "", "", ""), "a total"),
        (120, ("Total", "120", "5", ""), "a total"),
        (120, ("Mean", "", 1.5, 0.25), "a total"),
        (120, ("Gesamt", "alle", frame.cluster.sum(), ""), "a total"),
        (30, ("Subtotal", "", frame.cluster[:30].sum(), ""), "a total"),
        (0, ("name", "type", "number", "mm"), "a row of units"),
    ]:
        with pytest.raises(dm.InputError, match=f"'{cells[0]}, .*looks like {kind}"):
            read(tmp_path, with_row(frame, place, *cells), "true")


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("word", ["Total", "sum", "(other)"])
def test_records_that_only_resemble_notes_are_scored(tmp_path, word):
    frame = records()
    for place in (0, 60, 120):
        assert len(read(tmp_path, with_row(frame, place, word, "c1", 2, 0.5))) == 121
    frame.loc[[0, 4, 119], "true"] = word
    for columns in (["true", "cluster"], ["true", "id"]):
        text = frame[columns].to_csv(index=False)
        assert read(tmp_path, text, "true") == frame["true"].tolist()
    labels = ["noise", *"1231231231", "noise"]
    assert read(tmp_path, "\n".join(["cluster", *labels])) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("cluster", "label"), "'id', 'label'"),
        (CLEAN.replace("id", "cluster"), "two columns"),
        (CLEAN + "5,b,c\n", "line 6 has 3 cells"),
        (CLEAN + "Total: 4\n", "line 6 has 1 cell"),
        (CLEAN + CLEAN, "repeats the header"),
        (CLEAN + '5,"b\n', "quotes"),
        ("cluster\n01\n1\n", "both 01 and 1"),
        ("cluster\n1.23457E+15\n", "rounded"),
        ("cluster\n1.152921504606846976e+18\n", "rounded"),
        ("cluster\n1\n1.000\n", "both 1 and 1.000"),
        ("cluster\n1\n#REF!\n", "#REF!, from a formula"),
        ("", "empty file"),
        ("cluster\nEU\nNA\nAS\n", 'Write "NA" in quotes'),
        ("cluster\nEU\nEU\u200b\n", "look the same"),
        ('"cluster"\n"the"\n" the"\n', "may or may not be one label"),
        ("cluster\n1\n0.8472913\n", "not one of scores"),
    ],
)
def test_ambiguous_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(dm.InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_name_the_cure(tmp_path, encoding):
    with pytest.raises(dm.InputError, match="CSV UTF-8"):
        read(tmp_path, CLEAN, encoding=encoding)


def test_numbers_as_numpy_r_and_continental_spreadsheets_write_them(tmp_path):
    text = "id;cluster\n1;-1.000000000000000000e+00\n2;1e+05\n3;100000\n4;2,0\n5;2\n"
    assert read(tmp_path, text, ignore_pred=-1) == [100_000, 100_000, 2, 2]


def test_names_of_subclusters_are_text(tmp_path):
    assert read(tmp_path, "cluster\n1.1\n1.10\n2\n2.0\n") == ["1.1", "1.10", "2", "2"]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (",0\n0,7\n1,0\n2,7\n", "0"),
        ("k,3,,\nid,2,3,4\n1,3,7,3\n2,3,0,3\n3,3,7,3\n", "3"),
        ("Method:,kmeans,\nid,truth,kmeans\n1,1,7\n2,1,0\n3,1,7\n", "kmeans"),
        ("Run:,12\nid,cluster\n1,7\n2,0\n3,7\n", "cluster"),
    ],
)
def test_the_header_is_told_from_titles_and_data_that_share_its_name(tmp_path, text, column):
    assert read(tmp_path, text, column) == [7, 0, 7]


@pytest.mark.parametrize(
    ("text", "column"),
    [(CLEAN, "1"), (CLEAN, "b"), ("id,cluster\nx,a\ny,a\n", "a"), ("id,cluster\n5,6\n7,8\n", "8")],
)
def test_a_label_is_not_taken_for_a_column(tmp_path, text, column):
    with pytest.raises(dm.InputError, match=r"may be data under the header in line 1.*'cluster'"):
        read(tmp_path, text, column)


def test_a_file_without_a_header(tmp_path):
    with pytest.raises(dm.InputError, match="no header, put a column's place"):
        read(tmp_path, "0\n5\n6\n", "")
    with pytest.raises(dm.InputError, match="may be the header or data"):
        read(tmp_path, "0\n5\n6\n", "0")


@pytest.mark.parametrize(("header", "column"), [("2,3", "3"), ("0.5,1.0", "1.0")])
def test_columns_named_by_a_parameter(tmp_path, header, column):
    assert read(tmp_path, f"{header}\n0,2\n1,0\n", column) == [2, 0]


@pytest.mark.parametrize("suffix", ["csv.gz", "tsv.bz2", "csv.xz", "csv.zip"])
def test_compressed_tables_as_labels_and_features(tmp_path, suffix):
    X, labels, _ = clustered()
    frame = pd.DataFrame(X, columns=["pc1", "pc2", "pc3"]).assign(cluster=labels)
    frame.to_csv(path := tmp_path / f"a.{suffix}", sep="\t" if "tsv" in suffix else ",")
    for columns in ("pc*", "PC1,pc2, pc3"):
        assert dm.silhouette_score(f"{path}#{columns}", f"{path}#cluster") == dm.silhouette_score(
            X, labels
        )


def features(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    return dm.silhouette_score(f"{tmp_path}/a.csv#x", [0, 0, 1, 1])


def test_features_with_decimal_commas(tmp_path):
    expected = dm.silhouette_score([[0.5], [1], [5.25], [7]], [0, 0, 1, 1])
    assert features(tmp_path, "id;x\na;0,5\nb; 1\n\nc;5,25\nd;7\n") == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("mm 1 2 3", "mm'.*units"),
        ("1 2 NA 4", "missing value in row 2"),
        ("1 2 1,234 4.5", "decimals or thousands"),
        (f"1 2 3 {2**60 + 1}", "would round"),
    ],
)
def test_features_that_are_no_plain_numbers(tmp_path, cells, message):
    with pytest.raises(dm.InputError, match=message):
        features(tmp_path, "id;x\n" + "".join(f"a;{cell}\n" for cell in cells.split()))


@pytest.mark.parametrize("text", ["cluster\n7\n0\n", ",cluster\n0,7\n1,0\n"])
def test_one_column_needs_no_name(tmp_path, text):
    assert read(tmp_path, text, "") == [7, 0]


@pytest.mark.parametrize("header", ["cluster", "id,cluster,note"])
def test_untidy_rows_across_many_batches_keep_their_order(tmp_path, internals, header):
    internals.set(csv_batch_bytes=64)
    rng = random.Random(0)
    labels = [rng.choice([None, None, 1, 2, 30]) for _ in range(400)] + [1]
    cells = ["" if label is None else str(label) for label in labels]
    if header != "cluster":
        endings = ["", ",", ",,", "\n", "\n,,", "\n ,", '"two\nlines"']
        cells = [f"r,{cell},{rng.choice(endings)}" for cell in cells]
    found = read(tmp_path, "\n".join([header, *cells]) + "\n" * 200, missing="drop")
    assert found == [label for label in labels if label]
    assert dm.plan(labels_true=f"{tmp_path}/a.csv#cluster", labels_pred=range(401)).n_rows == 401


def test_a_zip_of_several_tables_is_refused(tmp_path):
    with ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("old.csv", CLEAN)
        archive.writestr("a.csv", CLEAN)
    with pytest.raises(dm.InputError, match="holds 2 files"):
        dm.phi_score(f"{tmp_path}/a.csv.zip#cluster", [0, 0, 1, 1])


def test_one_column_whose_labels_hold_delimiters_or_look_like_its_header(tmp_path):
    assert read(tmp_path, "taxon\nA;x\nB;y\n", "") == ["A;x", "B;y"]
    with pytest.raises(dm.InputError, match="'c0' may be the header or the first label"):
        read(tmp_path, "c0\nc1\nc2\n", "")


@pytest.mark.parametrize(
    "text",
    [
        '"cluster" "donor"\n"r1" "a" "A 1"\n"r2" "a" "A 1"\n"r3" "é" NA\n"r4" "b" "B"\n',
        '"cluster"\n"r1" "a"\n"r2" "a"\n"r3" "é"\n"r4" "b"\n',
        '"cluster"\n"r1","a"\n"r2","a"\n"r3","é"\n"r4","b"\n',
        '"x";"cluster"\n"r1";0,5;"a"\n"r2";1;"a"\n"r3";2;"é"\n"r4";3;"b"\n',
        "cluster\tdonor\nr1\ta\tA\nr2\ta\tA\nr3\té\tB\nr4\tb\tB\n",
        "cluster,x\nr1,a,0.5\nr2,a,1\nr3,é,2\nr4,b,3\n",
        "cluster\nr1\ta\nr2\ta\nr3\té\nr4\tb\n",
        "cluster x\nr1 a 0.5\nr2 a 1\nr3 é NA\nr4 b 2\n",
        '"","cluster"\n"r1","a"\n"r2","a"\n"r3","é"\n"r4","b"\n',
        ",index,cluster\nr1,r1,a\nr2,r2,a\nr3,r3,é\nr4,r4,b\n",
    ],
)
def test_row_names_as_r_and_pandas_write_them(tmp_path, text):
    assert read(tmp_path, text) == ["a", "a", "é", "b"]
    truth = pd.Series([7, 8, 9, 9], ["r4", "r3", "r2", "r1"])
    for column in ("index", "@1"):
        on = {"labels_true": "index", "labels_pred": column}
        report = dm.evaluate(labels_true=truth, labels_pred=f"{tmp_path}/a.csv#cluster", on=on)
        assert report["ARI"] == 1


@pytest.mark.parametrize(
    ("text", "column", "labels"),
    [
        ("7\n0\n", "@1", [7, 0]),
        ("\ufeffT cell\nB\n", "@1", ["T cell", "B"]),
        ("sp|A|a,b\tx\nsp|B|c,d\ty\n", "@1", ["sp|A|a,b", "sp|B|c,d"]),
        ("0,5;7\n1,5;0\n", "@2", [7, 0]),
        ("0,5 7\n1,5 0\n", "@2", [7, 0]),
        ("r1 7\nr2 0", "@2", [7, 0]),
        ("0,1\n5,0\n", "@2", [1, 0]),
        ("cell type\n1 3\n2 4\n", "cell type", ["1 3", "2 4"]),
        ('"T cell" 7\n"B cell" 0', "@1", ["T cell", "B cell"]),
        ("  10.5     7 \r\n\r\n   1.25    0 \r\n", "@2", [7, 0]),
        ("# x label\n1.0e+00 7.0e+00\n2.5e+00 0.0e+00\n", "@2", [7, 0]),
        ("# x label\n1.0e+00 7.0e+00\n2.5e+00 0.0e+00\n", "label", [7, 0]),
        ("x\n1 7\n2 0\n", "x", [7, 0]),
        ("@2,@1\n7,1\n0,2\n", "@2", [7, 0]),
        ("topic name\ntopic 1\ntopic 2\n", "topic name", ["topic 1", "topic 2"]),
        ("cluster\ntopic 1\ntopic 2\n", "cluster", ["topic 1", "topic 2"]),
        ("id,cluster\n1,topic 1\n2,topic 2\n", "cluster", ["topic 1", "topic 2"]),
    ],
)
def test_columns_by_place_and_between_spaces(tmp_path, text, column, labels):
    assert read(tmp_path, text, column) == labels


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("topic 1\ntopic 2\n", "@1", "unclear whether"),
        ("a;b,1\nc;d,2\n", "@2", "unclear whether"),
        ("id,cluster\n1,7\n2,0\n3,7\n", "@2", "or a header"),
        ("1,7\n2,0\n", "@3", "one of '@1', '@2'"),
        ("id,cluster,name\n1,3,Doe, J\n2,4,Roe, R\n", "cluster", "has 4 cells"),
        ("id,cluster,x\nr1,3,0,5\nr2,4,1,5\n", "cluster", "give those a heading"),
        ("Run 7,\na,1\nb,2\n", "@1", "may be a title"),
        ("0,1\n0.5,7\n1.5,0\n", "@2", "counts the columns"),
        ("1 7\n2 0\n", "", "#@1"),
    ],
)
def test_places_and_spaces_that_are_in_doubt(tmp_path, text, column, message):
    with pytest.raises(dm.InputError, match=message):
        read(tmp_path, text, column)


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("name", ["a.dat", "a", "a.data.gz"])
def test_aligned_numbers_under_any_suffix(tmp_path, name):
    X, labels, _ = clustered()
    np.savetxt(path := tmp_path / name, np.c_[X, labels], "%25.17g")
    assert dm.silhouette_score(f"{path}#@1-@3", f"{path}#@4") == dm.silhouette_score(X, labels)


@pytest.mark.parametrize("delimiter", " ,;")
@pytest.mark.parametrize("column", ["cluster", ""])
def test_one_column_of_text_beside_row_names_without_quotes(tmp_path, delimiter, column):
    labels = list("abc" * 10)
    rows = (f"r{row}{delimiter}{label}" for row, label in enumerate(labels))
    assert read(tmp_path, "\n".join(["cluster", *rows]), column) == labels
