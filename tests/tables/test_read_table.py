"""Files in the forms in which people save them."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import mixjax
from mixjax import InputError

VALUES = np.random.default_rng(0).random((6, 3))
NAMES = ("a", "b b", "é")
DATA = pd.DataFrame(VALUES, columns=NAMES)
CSV = DATA.to_csv(index=False)
LABELLED = DATA.set_axis(["NA", "x", "sum of parts", "7", "y", "z"])


def read_table(source, **keys):
    cells = {} if "target" in keys else {"kind": "loss"}
    return mixjax.read_table(source, **cells | {"columns": "all"} | keys)


def read_text(tmp_path, text, name="t.csv", **options):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, **options)


def assert_clean(table):
    assert table.names == NAMES
    np.testing.assert_array_equal(table.losses, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ";"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", " , "),
        CSV.replace("\n", ",\n"),
        "\n" + CSV.replace("\n", "\n\n,,\n"),
        "Results\n\n" + CSV,
        "Results, final,,\nmade today,,\n" + CSV,
        "sep=;\n" + CSV.replace(",", ";"),
        DATA.to_csv(),
        DATA.to_csv()[1:],
        DATA.to_csv(quoting=1),
        DATA.to_csv(quoting=1).replace(",", ", "),
        pd.read_csv(io.StringIO(DATA.to_csv()), float_precision="round_trip").to_csv(),
        DATA.set_axis([5, 1, 9, 3, 0, 2]).to_csv(),
        LABELLED.to_csv(),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert_clean(read_text(tmp_path, text, "my losses, v=2.CSV"))


@pytest.mark.parametrize("index", [False, True])
def test_other_formats(tmp_path, index):
    data = LABELLED if index else DATA
    assert_clean(read_table(data))
    data.to_parquet(tmp_path / "t.parquet", index=index)
    assert_clean(read_table(tmp_path / "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        data.round(9).to_excel(book, index=index, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "A title"
    np.testing.assert_array_equal(read_table(tmp_path / "t.xlsx").losses, VALUES.round(9))
    rows = (data.reset_index() if index else data).to_dict("records")
    text = "\ufeff" + "\r\n\r\n".join(json.dumps(row) for row in rows)
    assert_clean(read_text(tmp_path, text, "t.jsonl", id="index" if index else None))
    np.save(tmp_path / "t.npy", np.asfortranarray(VALUES) if index else VALUES.astype(">f8"))
    np.testing.assert_array_equal(read_table(tmp_path / "t.npy").losses, VALUES)


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (CSV.encode("cp1252"), "table.encoding", {"encoding": "cp1252"}),
        (CSV.encode("utf-16"), "table.encoding", {"encoding": "utf-16"}),
        (CSV.encode("utf-16-le"), "table.encoding", {"encoding": "utf-16-le"}),
        (CSV + "0.5,,0.5\n", "'b b': 1", {"missing": "drop_rows"}),
        (DATA.assign(c=np.nan).to_csv(index=False), "'c': 6", {"missing": "drop_predictors"}),
    ],
)
def test_the_message_names_the_key_that_settles_it(tmp_path, text, message, options):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)
    assert_clean(read_text(tmp_path, text, **options))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "'a' is repeated"),
        (CSV + CSV, "Row 8, column 'a'.*repeats the header"),
        (",a,b\np,1,2\nq,1,oops\n", "Row 3, column 'b': 'oops'"),
        ("a,b\nms,s\n1,2\n3,4\n", "Row 2, column 'a'.*units"),
        (",a,b\nunit,ms,ms\np,1,2\nq,3,4\n", "Row 2, column 'a'.*units"),
        (",a,b\n1,1,2\n2,3,4\nStd,1.4,1.4\n", "'Std'.*summary"),
        (",a,b\np,#NUM!,#NUM!\nq,1,2\nr,3,5\n", "Row 2, column 'a'"),
        ("a,b\n1,85%\n2,90%\n", "Row 2, column 'b'"),
        ("a,b\n1,#DIV/0!\n2,#DIV/0!\n", "Row 2, column 'b'"),
        ("a,b\n1_0,2\n3,4\n5,6\n", "Row 2, column 'a'"),
        ("a;b\n1,234;2\n3;4\n", "'1,234' has two readings.*table.decimal"),
        ("a;b\n1.001;975\n3;4\n", "'1.001' has two readings.*table.decimal"),
        ("a\tb\n1.001\t975\n3\t4\n", "'1.001' has two readings"),
        ("a;b\n0,5;1.125\n3;4\n", "'1.125' is not a number.*table.decimal"),
        ("a,b\n0.1,timeout\n0.3,0.4\n", "'timeout' is not a number"),
        ("a,b\n1,2\n3,-inf\n", "Row 3, column 'b' is -inf"),
        ("a,b\n1,2\ninf,Inf\n", "Row 3 has an infinite loss"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Row 4 has more cells"),
        ("a,b\n" + "1,2\n" * 60 + "5,6,7\n", "Row 62 has more cells"),
        ('a,b,note\n1,2,"open\n3,4,x\n', "Line 2 has an unclosed quote"),
        ('a,b,note\n1,2,"open\n3,4,"x"\n5,6,y\n', "Line 2 has an unclosed quote"),
        ("0.5,0.25\n1,2\n", "table.header_row=0"),
        ("0,1\n1,0\n0,0\n", "table.header_row=0"),
        (LABELLED.to_csv() + "Total,1,2,3\n", "Row 8 is labelled 'Total'"),
        (CSV + ",".join(map(str, VALUES.sum(0).round(2))), "Row 8 is the sum"),
        (CSV + ",".join(map(str, VALUES.mean(0))), "Row 8 is the mean"),
    ],
)
def test_what_never_passes_as_data(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    ("cell", "keys", "value"),
    [
        ("1 234,5", {}, 1234.5),
        ("\u22121\u202f234", {}, -1234),
        ("1\u2019234.5", {}, 1234.5),
        ("1.234,5", {}, 1234.5),
        ("1,234,567", {}, 1234567),
        ("0.125", {}, 0.125),
        ("1.234", {"decimal": "comma"}, 1234),
        ("1.234", {"decimal": "point"}, 1.234),
        ("1,234", {"decimal": "point"}, 1234),
        ("1,5E-3", {}, 0.0015),
        ("1.23", {"decimal": "comma"}, None),
        ("0.123", {"decimal": "comma"}, None),
        ("12,34,567", {"decimal": "point"}, None),
        ("1\u00a0234,5\u00a0€", {}, None),
    ],
)
def test_thousands_come_in_well_formed_groups(tmp_path, cell, keys, value):
    text = f"a;b\n1;{cell}\n3;975\n"
    if value is None:
        with pytest.raises(InputError, match=r"Row 2, column 'b'.*is not a number"):
            read_text(tmp_path, text, **keys)
    else:
        assert read_text(tmp_path, text, **keys).losses.tolist() == [[1, value], [3, 975]]


def test_one_cell_anywhere_settles_the_decimal_mark(tmp_path):
    assert read_text(tmp_path, "a;b\n" + "1,125;2\n" * 2000 + "7;0,5\n").losses[0, 0] == 1.125
    assert read_text(tmp_path, "a\n0,5\n1,5\n").losses.tolist() == [[0.5], [1.5]]


def test_the_decimal_key_leaves_a_workbooks_own_numbers_alone(tmp_path):
    pd.DataFrame({"a": [1.001, "2.000,5"], "b": [975, 0.25]}).to_excel(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", decimal="comma").losses.tolist() == [
        [1.001, 975],
        [2000.5, 0.25],
    ]


def test_names_are_matched_without_case_or_outer_spaces(tmp_path):
    table = read_text(
        tmp_path, " Q ,Net,net ,W\nu,1,2,1\nv,3,4,2\n", id="q ", columns=["net", "Net"], count="w"
    )
    assert (table.names, table.losses.tolist()) == (("net", "Net"), [[2, 1], [4, 3]])
    with pytest.raises(InputError, match="'NET', but the columns are 'Net', 'net'"):
        read_text(tmp_path, "Net,net\n1,2\n", columns="NET")


def test_headers_that_are_blank_or_numbers(tmp_path):
    blank = read_text(tmp_path, "a,,c\n0.5,1,2\n3,4,5\n")
    assert blank.names == ("a", "column_1", "c")
    assert "by position" in blank.notes[0]
    assert read_text(tmp_path, pd.DataFrame(VALUES).to_csv(index=False)).names == ("0", "1", "2")
    assert read_text(tmp_path, "0.1,10\n1,2\n", header_row=1).names == ("0.1", "10")
    assert read_text(tmp_path, "0.1,10\n1,2\n", header_row=0).losses.shape == (2, 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.xlsx", b"PK nothing", "is damaged. Save it again"),
        ("t.parquet", b"PAR1", "Save it again"),
        ("t.npy", b"\x93NUMPY", "Save it again"),
        ("t.jsonl", b'{"a": 1}\n{"a": }\n', "Row 2"),
        ("t.jsonl", b'{"a": 1, "a": 2}\n', "repeated key"),
        ("t.docx", b"", "unknown format"),
    ],
)
def test_broken_files(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, content, name)


def test_several_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Made by hand."]}).to_excel(book, sheet_name="notes", index=False)
        DATA.to_excel(book, sheet_name="one")
    assert read_table(tmp_path / "t.xlsx").names == NAMES
    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        DATA[:2].to_excel(book, sheet_name="two")
    with pytest.raises(InputError, match=r"table\.sheet"):
        read_table(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", sheet="two").losses.shape == (2, 3)


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "t.npy", "w+", float, (200_000, 2_000))
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "t.npy")


def test_kinds_leave_the_source_alone():
    source = VALUES.copy()
    np.testing.assert_array_equal(read_table(source, kind="score").losses, -VALUES)
    np.testing.assert_array_equal(read_table(DATA, kind="likelihood").losses, -np.log(VALUES))
    np.testing.assert_array_equal(source, VALUES)
    with pytest.raises(InputError, match="log_likelihood"):
        read_table(-DATA, kind="likelihood")


def test_predictions():
    data = pd.DataFrame({"y": [1, 0], "p": [0.75, 0.25], "q": [0.0, 0.5]})
    for loss, expected in {
        "log": [[-np.log(0.75), np.inf], [-np.log(0.75), np.log(2)]],
        "brier": [[0.125, 2], [0.125, 0.5]],
        "square": [[0.0625, 1], [0.0625, 0.25]],
        "hinge": [[0.25, 1], [1.25, 1.5]],
    }.items():
        np.testing.assert_allclose(read_table(data, target="y", loss=loss).losses, expected)
    with pytest.raises(InputError, match="needs labels"):
        read_table(data, target="y", loss="zero_one")
    words = pd.DataFrame({"y": ["cat", "dog"], "p": ["cat", "eel"], "q": ["dog"] * 2})
    assert read_table(words, target="y", loss="zero_one").losses.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("row", [2, 4, 7])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    ("cell", "message"), [("#NUM!", "spreadsheet's error"), ("=1/3", "no stored value")]
)
def test_a_workbooks_faulty_row_does_not_vanish(tmp_path, row, labelled, cell, message):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        LABELLED.to_excel(book, index=labelled)
        for column in range(3):
            book.sheets["Sheet1"].cell(row, column + 1 + labelled, cell)
    with pytest.raises(InputError, match=f"Row {row}, column 'a'.*{message}"):
        read_table(tmp_path / "t.xlsx")


def test_every_part_of_a_large_table_is_read_and_checked(tmp_path):
    tall = np.random.default_rng(0).random((70_001, 4))
    text = pd.DataFrame(tall).add_prefix("m").to_csv(index=False)
    np.testing.assert_array_equal(read_text(tmp_path, text).losses, tall)
    with pytest.raises(InputError, match="Row 70003, column 'm3': 'broken' is not a number"):
        read_text(tmp_path, text + "1,2,3,broken\n")


def test_long_lines_and_cells(tmp_path):
    wide = np.random.default_rng(0).random((3, 7000))
    text = pd.DataFrame(wide).add_prefix("m").to_csv(index=False)
    np.testing.assert_array_equal(read_text(tmp_path, text).losses, wide)
    prompts = DATA.assign(prompt='| a; b | "c"; d |\n' * 9000)
    for order in (1, -1):
        text = prompts.iloc[:, ::order].to_csv(index=False)
        assert_clean(read_text(tmp_path, text, columns=NAMES, ignore="prompt"))


def test_parquet_in_parts_with_a_binary_column(tmp_path):
    data = DATA.assign(digest=[bytes([255, k]) for k in range(6)], tokens=[[1, 2]] * 6)
    for k in range(2):
        data[3 * k : 3 * k + 3].to_parquet(tmp_path / f"part-0000{k}.snappy.parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    assert_clean(read_table(tmp_path, id="digest", ignore="tokens"))
