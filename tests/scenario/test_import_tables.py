import pandas as pd
import pytest

import fogsim
from fogsim.importers import table_file
from fogsim.importers.table_file import read_table
from fogsim.importers.text import read_xml

CANONICAL_CSV = "name,task_size,time\nZürich,1.5,1200\nSão Paulo,0.25,7\n"


def read_content(directory, content, names=("name", "task_size", "time")):
    (directory / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(directory / "t.csv", names)


@pytest.mark.parametrize(
    "content",
    [
        *(CANONICAL_CSV.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(
            CANONICAL_CSV.replace("\n", line_ending)
            for line_ending in ("\r\n", "\r", "\n\n", "\n  \n", "\n,,\n", ",\n")
        ),
        *(CANONICAL_CSV.replace(",", delimiter) for delimiter in ("\t", ";", ", ")),
        CANONICAL_CSV.replace(",", ";").replace(".", ","),
        CANONICAL_CSV.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CANONICAL_CSV.replace("1200", '"1,200"'),
        CANONICAL_CSV.replace("name,task_size,time", " NAME ,Task Size,Time "),
        "Tasks, as measured\n\n" + CANONICAL_CSV,
        "sep=,\nTime,noon\n" + CANONICAL_CSV,
    ],
)
def test_encodings_delimiters_and_preambles_are_read(working_directory, content):
    table = read_content(working_directory, content)
    assert table.read_texts(table.find_column("name")) == ["Zürich", "São Paulo"]
    assert [table.read_numbers(table.find_column(key)).tolist() for key in ("task_size", "time")] == [
        [1.5, 0.25],
        [1200, 7],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n\nname,time\na,1\n \n\nb,slow\n", "t.csv, row 7, column 'time': 'slow' is not a number"),
        ("name;time\na;1,234\n", "decimal mark or a thousands separator"),
        ("name;time\na;1,5\nb;2,5\nc;3.5\n", "row 4, column 'time'"),
        ("name,time\na,1\nb,2,5\n", "row 3: has 3 cells"),
        ('time,name\n1,"a\n2,b\n3,c\n', "row 2: a quote opens"),
        ("name,time\na,1\nTotal,1\n", "row 3: this looks like a row of totals"),
        ("time,name,time\n1,a,2\n", "2 columns named 'time'"),
        ("name,time\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_invalid_table_error_names_location(working_directory, content, cause):
    with pytest.raises(ValueError, match=cause):
        table = read_content(working_directory, content)
        table.read_numbers(table.find_column("time"))


@pytest.mark.parametrize(
    "times",
    [
        ("2025-04-13 23:59:59", "2025-04-14T00:00:01.000"),
        ("2025-04-13T23:59:59Z", "2025-04-14T02:00:01+02:00"),
        ("2025/04/13 23:59:59", "2025/04/14 00:00:01"),
        ("13/04/2025 23:59:59", "14/04/2025 00:00:01"),
        ("4/13/2025 11:59:59 PM", "4/14/2025 12:00:01 AM"),
        ("03.04.2025 23:59:59", "04.04.2025 00:00:01"),
        ("13 Apr 2025 23:59:59", "14 Apr 2025 00:00:01"),
    ],
)
def test_date_time_formats_are_read(working_directory, times):
    first, second = read_content(working_directory, "name,time\na,{}\nb,{}\n".format(*times)).read_timestamps("time")
    assert second - first == 2e9


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (("03/04/2025", "05/04/2025"), "row 2.*day first or month first"),
        (("13/04/2025", "04/14/2025"), "row 3.*with the day first"),
        (("2025-04-13 10:00Z", "2025-04-13 11:00"), "row 3.*time zone"),
        (("2025-04-13", "2025-02-30"), "row 3.*not a date"),
        (("03/04/25", "05/04/25"), "day first or month first"),
    ],
)
def test_ambiguous_or_invalid_dates_are_rejected(working_directory, times, cause):
    with pytest.raises(ValueError, match=cause):
        read_content(working_directory, "name,time\na,{}\nb,{}\n".format(*times)).read_timestamps("time")


@pytest.mark.parametrize("name", ["\u221237.81517", "20 \u2103 5 \u00b5m", "\u8868", "\u00e9"])
def test_utf8_takes_precedence_over_cp1252(working_directory, name):
    assert read_content(working_directory, "name,time\n" + f"{name},1\n" * 5).read_texts("name") == [name] * 5


def test_scenario_unicode_is_normalized(working_directory):
    (working_directory / "s.yaml").write_text("extends: hfco\nfogs:\n\u00a0 name:\u00a0cafe\u0301", "utf-8")
    assert fogsim.load_scenario("s.yaml").fogs[0].name == "caf\u00e9"


def test_parquet_keeps_its_types(working_directory):
    times = pd.to_datetime(["1970-01-01 01:00:02+01:00"])
    pd.DataFrame({"Time": times, "duration": pd.to_timedelta(["3 ms"]), "n": [4], "owner": [7.0]}).to_parquet(
        "t.parquet"
    )
    table = read_table(working_directory / "t.parquet", ["time", "duration", "n", "owner"])
    assert (table.read_timestamps("Time"), table.read_durations("duration"), table.read_numbers("n")) == (2e9, 0.003, 4)
    assert table.read_texts("owner") == ["7"]


def test_large_files_are_rejected(working_directory, monkeypatch):
    monkeypatch.setattr(table_file, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="larger than the limit"):
        read_content(working_directory, CANONICAL_CSV)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>', "entities"),
        ('<!DOCTYPE a [<!ENTITY e "text">]><a>&e;</a>', "entities"),
        ("<a>" * 40 + "</a>" * 40, "nested deeper"),
        ("<a>", "not valid XML"),
    ],
)
def test_unsafe_or_invalid_xml_is_rejected(working_directory, text, cause):
    (working_directory / "other.txt").write_text("text")
    (working_directory / "t.xml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_xml(working_directory / "t.xml", 1000)
