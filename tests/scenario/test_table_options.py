"""Header units, separators, time formats, compression, missing cells and skipped rows, through whole scenarios."""

import bz2
import gzip
import lzma
import tracemalloc
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from builders import has_notice, make_scenario, replay_table

import fogsim
from fogsim.importers.text import read_bytes, read_xml

pytestmark = pytest.mark.usefixtures("working_directory")

TASKS = b"created,runtime\n0 s,1 s\n5 s,2 s\n"


def run_sites(text, **placement_keys):
    Path("sites.csv").write_text(text)
    return fogsim.run(make_scenario(fogs={"cpu_speed": 1e9, "placement": {"file": "sites.csv"} | placement_keys}))


def get_fog_column(run, column):
    return run.nodes.query("kind == 'fog'")[column].tolist()


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Deadline (s)", 1),
        ("deadline_ms", 1000),
        ("deadline [ms]", 1000),
        ("deadlineMs", 1000),
        ("DEADLINE_MS", 1000),
        ("Deadline in seconds", 1),
        ("deadline/us", 1e6),
        ("deadline\uff08ms\uff09", 1000),
        ("deadline (ms)", "1 s"),
    ],
)
def test_replay_reads_unit_in_header(header, value):
    assert replay_table(f"created,runtime,{header}\n0,2,{value}\n").tasks.due.tolist() == [1]


@pytest.mark.parametrize("name", ["exec", "exec (ms)", 1])
def test_mapped_column_keeps_its_header_unit(name):
    run = replay_table("t_s,exec (ms)\n0,1500\n", columns={"created": "t", "runtime": name}, units=None)
    assert run.tasks.runtime.tolist() == [1.5]


@pytest.mark.parametrize("header", ["runtime_ms", "Runtime (ticks)"])
def test_units_override_header(header):
    assert replay_table(f"created,{header}\n0,3\n").tasks.runtime.tolist() == [3]


@pytest.mark.parametrize(
    ("header", "cause"),
    [("input_kb,z", "bits or bytes"), ("input_mb,z", "bits or bytes"), ("deadline_s,deadline_ms", "has both")],
)
def test_ambiguous_header_is_rejected(header, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        replay_table(f"created,runtime,{header}\n0,1,1,1\n")


@pytest.mark.parametrize("statistic", ["max", "avg", "mean", "median", "std"])
def test_minimum_is_not_read_as_minutes(statistic):
    assert replay_table(f"created,runtime,deadline_min,deadline_{statistic}\n0,1,2,3\n").tasks.due.isna().all()


@pytest.mark.parametrize("header", ["Memory (GB)", "ram_gb"])
def test_sites_read_unit_in_header_and_report_unread_columns(header):
    run = run_sites(f"name,x (km),y [ft],{header},Processors\na,2,100,64,16\n")
    assert [get_fog_column(run, key) for key in ("memory", "x", "y")] == [[64 * 8e9], [2000], [30.48]]
    assert has_notice(run, "1 column not used: Processors")


def test_fog_shows_its_file_id():
    assert get_fog_column(run_sites("id,x,y\n17,0,0\n"), "file_id") == ["17"]


def test_unread_columns_are_listed_with_near_matches():
    run = replay_table("created,runtime,dedline,input_size,colour\n0,1,2,3,red\n")
    expected = "3 columns not used: dedline (did you mean 'deadline'?), input_size (did you mean 'input'?), colour"
    assert has_notice(run, expected)


@pytest.mark.parametrize(
    "rows",
    [
        "0,7\n10,30\n20,\n",
        "10:00:00,10:00:07\n10:00:10,10:00:30\n10:00:20,NA\n",
        "2025-03-14 23:59:40,2025-03-14 23:59:47\n2025-03-14 23:59:50,2025-03-15 00:00:10\n2025-03-15 00:00:00,\n",
    ],
)
def test_replay_derives_runtime_from_created_and_ended(rows):
    columns, units = {"created": "start", "ended": "stop"}, {"created": "s", "ended": "s"}
    run = replay_table(f"start,stop\n{rows}", app={"runtime": 1}, columns=columns, units=units)
    assert run.tasks[["created", "runtime"]].to_numpy().tolist() == [[0, 7], [10, 20], [20, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "created;\truntime\n0;\t1.5\n5;\t2.5\n",
        "created,\truntime\n0,\t1.5\n5,\t2.5\n",
        "created runtime\n0 1.5\n5 2.5\n",
        "  created   runtime\r\n        0 \t 1.5 \r\n\r\n   5       2.5",
        "# created (s)  runtime (s)\n0 1.5\n5 2.5\n",
        "created runtime\n2025-03-14 10:00:00  1.5\n2025-03-14 10:00:05  2.5\n",
        "created runtime\n2025-03-14 10:00:00,250 1.5\n2025-03-14 10:00:05,250 2.5\n",
        '"created", "runtime"\n"0", "1.5"\n"5", "2.5"\n',
        "created,runtime\n0.0e-05,1.5\n50.0e-01,2.5\n",
        "created runtime\n0 1,5\n5 2,5\n",
        "created,runtime\n0,1.5,\n5,2.5,\n",
        "created,runtime,\n0,1.5\n5,2.5\n",
        "created,runtime\n0,1.5,,\n5,2.5\n",
        "created\truntime\n0\t1.5\t\n5\t2.5\t\n",
        "|created|runtime|\n|0|1.5|\n|5|2.5|\n",
        "Tasks created with runtime and input\ncreated,runtime\n0,1.5\n5,2.5\n",
    ],
)
def test_replay_reads_separator(text):
    assert replay_table(text).tasks[["created", "runtime"]].to_numpy().tolist() == [[0, 1.5], [5, 2.5]]


@pytest.mark.parametrize("delimiter", [",", ", ", "  ", "\t"])
def test_quoted_cells_keep_their_spaces(delimiter):
    rows = [("name", "x", "y"), ('"a,  ""b"", "', "0", "0"), ('" c  d"', "1", "1"), ("e ", "2", "2")]
    run = run_sites("".join(delimiter.join(row) + "\n" for row in rows))
    assert get_fog_column(run, "name") == ['a,  "b", ', " c  d", "e"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("10:00:00", "10:00:05"),
        ("11:59:58 AM", "12:00:03 PM"),
        ("9:59:59,5", "10:00:04,5"),
        ("3/14/25 10:00:01", "3/14/25 10:00:06"),
        ("12/31/99 23:59:59", "1/1/00 00:00:04"),
        ("14.03.25 23:59:59", "15.03.25 00:00:04"),
        ("14-Mar-25 10:00:01", "14-Mar-25 10:00:06"),
        ("2025-03-14 10:00:01,250", "2025-03-14 10:00:06,250"),
        ("14/Mar/2025:10:00:01 +0000", "14/Mar/2025:11:00:06 +0100"),
    ],
)
def test_replay_reads_time_format(first, second):
    run = replay_table(f"created;runtime\n{first};1\n{second};1\n", units={"runtime": "s"})
    assert run.tasks.created.tolist() == [0, 5]


@pytest.mark.parametrize(
    ("time", "options"),
    [
        ("00:00:05", {"origin": "zero"}),
        ("10:00:05", {"origin": "10:00:00"}),
        ("1700000005", {"origin": "1700000000 s"}),
        ("25/03/14 00:00:05", {"origin": "2025-03-14", "dates": "year-first"}),
    ],
)
def test_origin_is_subtracted(time, options):
    run = replay_table(f"created,runtime\n{time},0:01:02.5\n", **options)
    assert run.tasks[["created", "runtime"]].to_numpy().tolist() == [[5, 62.5]]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("23:59:59", "00:00:04", "next day"),
        ("10:00", "10:05", "h:mm or mm:ss"),
        ("25/03/14 23:59:59", "25/03/15 00:00:04", "year first or last"),
        ("03/04/25", "04/04/25", "day first or month first"),
    ],
)
def test_ambiguous_time_is_rejected_and_never_skipped(first, second, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        replay_table(f"created,runtime\n{first},1\n{second},1\n", skip_invalid=True)


def write_compressed(suffix, content):
    path = Path(f"tasks.csv.{suffix}")
    if suffix == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("tasks.csv", content)
    else:
        compressors = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
        path.write_bytes(compressors.get(suffix, lambda data: pa.compress(data, "zstd", asbytes=True))(content))
    return path


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_compressed_table_is_read_limited_and_checked(suffix):
    path = write_compressed(suffix, TASKS)
    assert fogsim.run(make_scenario(apps={"replay": {"file": path}})).tasks.runtime.tolist() == [1, 2]
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match="cannot read"):
        read_bytes(path, 1000)
    with pytest.raises(ValueError, match="larger than the limit"):
        read_bytes(write_compressed(suffix, b"0" * 100_000), 1000)


def test_memory_use_scales_with_file_size_not_limit():
    Path("tasks.csv").write_bytes(TASKS)
    tracemalloc.start()
    try:
        assert read_bytes(Path("tasks.csv"), 1_000_000_000) == TASKS
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["ISO-8859-2", "UTF-16", "UTF-8"])
def test_xml_uses_declared_encoding(encoding):
    Path("a.xml").write_bytes(f'<?xml version="1.0" encoding="{encoding}"?><a id="Łódź"/><!-- end -->'.encode(encoding))
    assert read_xml(Path("a.xml"), 1000).get("id") == "Łódź"


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("0,x,1.5\n5,y,2.5\n", False),
        ("0,app,1.5,\n5,input,2.5,\n", False),
        ("# three columns\n0   x 1.5\n5   y 2.5\n", False),
        ("2025-03-14 10:00:00 1.5\n2025-03-14 10:00:05 2.5\n", False),
        ("0;x;1,5\n5;y;2,5\n", False),
        ("start,kind,length\n0,app,1.5\n5,y,2.5\n", None),
        ("0,1,2\n0,x,1.5\n5,y,2.5\n", None),
    ],
)
def test_replay_reads_columns_by_index(text, header):
    run = replay_table(text, header=header, columns={"created": 0, "runtime": 2})
    assert run.tasks[["created", "runtime"]].to_numpy().tolist() == [[0, 1.5], [5, 2.5]]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("0,x,1.5\n5,y,2.5\n", {}, "header: false"),
        ("0,app,1.5\n5,app,2.5\n", {}, "header: false"),
        ("0,1\n5,2\n", {}, "header: false"),
        pytest.param('a,b,c\n0,"1,2\n' + "1,2,3\n" * 30_000, {}, "row 2: a quote opens", id="unclosed-quote"),
        ("0,1.5\n5,2.5\n", {"header": False}, "no column 2 for runtime"),
        ("0,x,1\n5,y,2,5\n", {"header": False}, "row 2: has 4 cells"),
    ],
)
def test_invalid_index_or_header_is_rejected(text, options, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        replay_table(text, columns={"created": 0, "runtime": 2}, **options)


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "NaN", "null", "-", "#N/A"])
def test_missing_cell_takes_app_value(missing):
    run = replay_table(
        f"created,runtime,input\n0,1,10 kB\n1,{missing},{missing}\n", app={"input": "1 kB", "runtime": 3}
    )
    assert run.tasks[["input", "runtime"]].to_numpy().tolist() == [[80_000, 1], [8_000, 3]]
    assert has_notice(run, "1 rows with a missing input take the app's input")


def test_missing_cell_takes_app_value_of_another_form():
    app = {"cycles": 4e9, "cpu": 1e9, "slack": 2}
    tasks = replay_table("created,runtime,due_s\n0,1,9\n10,,\n20,3,\n", app=app).tasks
    assert tasks.due.tolist() == [9, 10 + 4 + 2, 20 + 3 + 2]
    assert tasks.cycles[1] == 4e9


def test_missing_input_does_not_become_zero_work():
    with pytest.raises(fogsim.ScenarioError, match="row 3, column 'input_B'"):
        replay_table("created,cycles_per_bit,input_B\n0,5,1\n1,5,\n", units={"created": "s"})


def test_parquet_null_takes_app_value():
    pd.DataFrame({"created_s": [0, 1], "runtime": pd.to_timedelta(["2 s", None])}).to_parquet("tasks.parquet")
    run = fogsim.run(make_scenario(apps={"replay": {"file": "tasks.parquet"}, "runtime": 3}))
    assert run.tasks.runtime.tolist() == [2, 3]


@pytest.mark.parametrize("rows", [",1\n2,-1\n", "1,slow\n2,\n", "1\n2,1,5\n"])
def test_skip_invalid_counts_skipped_rows(rows):
    text = f"created,runtime\n0,1\n{rows}3,1\n"
    run = replay_table(text, skip_invalid=True)
    assert run.tasks.created.tolist() == [0, 3]
    assert has_notice(run, "2 rows skipped")
    with pytest.raises(fogsim.ScenarioError, match=r"row [34]"):
        replay_table(text)


def test_skipped_row_does_not_set_the_origin():
    text = "created,runtime\nunknown,1\n2025-03-14 10:00:00,-1\n2025-03-14 10:00:02,1\n2025-03-14 10:00:05,1\n"
    assert replay_table(text, skip_invalid=True).tasks.created.tolist() == [0, 3]


def test_skip_invalid_rejects_a_table_with_no_valid_row():
    with pytest.raises(fogsim.ScenarioError, match="'a' is not a number"):
        replay_table("created,runtime\n0,a\n1,b\n", skip_invalid=True)


def test_sites_skip_rows_and_default_cells():
    columns = {"name": 0, "x": 1, "y": 2, "cpus": 3}
    run = run_sites("a 0 0 4\nb NA 0 4\nc 5 5 NA\n", header=False, columns=columns, skip_invalid=True)
    assert (get_fog_column(run, "name"), get_fog_column(run, "cpus")) == (["a", "c"], [4, 1])
    assert has_notice(run, "1 row skipped")
    assert has_notice(run, "1 nodes without cpus")


@pytest.mark.parametrize(
    ("header", "columns", "expected"),
    [
        ("cycles (M)", None, 2e6),
        ("cycles_millions", None, 2e6),
        ("cycles [10^9]", None, 2e9),
        ("Mcycles", {"cycles": "Mcycles"}, 2e6),
        ("load (Gcycles)", {"cycles": "load"}, 2e9),
        ("length (MI)", {"cycles": "length (MI)"}, 2e6),
        ("cpu_cycles", {"cycles": "cpu_cycles"}, 2),
    ],
)
def test_header_scales_cycles(header, columns, expected):
    run = replay_table(f"created_s,{header}\n0,2\n", columns=columns, units=None)
    assert run.tasks.cycles.tolist() == [expected]


def test_unknown_bracketed_unit_requires_units():
    with pytest.raises(fogsim.ScenarioError, match="'MFLOP' is not a known unit"):
        replay_table("created_s,length (MFLOP)\n0,2\n", columns={"cycles": "length (MFLOP)"}, units=None)
    text, columns = "x (100 m),y (100 m)\n1,2\n", {"x": "x (100 m)", "y": "y (100 m)"}
    with pytest.raises(fogsim.ScenarioError, match="'100 m' is not a known unit"):
        run_sites(text, columns=columns)
    assert get_fog_column(run_sites(text, columns=columns, units={"x": "100 m", "y": "100 m"}), "y") == [200]


def test_sites_read_radians():
    assert get_fog_column(run_sites("lat (rad),lon (rad)\n0.5,1\n"), "longitude") == pytest.approx([57.29578])


@pytest.mark.parametrize(("header", "key", "expected"), [("memory_mb", "memory", 16e6), ("input_kib", "input", 16384)])
def test_lower_case_size_is_in_bytes_where_unambiguous(header, key, expected):
    assert replay_table(f"created,runtime,{header}\n0,1,2\n").tasks[key].tolist() == [expected]


def test_ambiguous_size_error_keeps_prefix():
    with pytest.raises(fogsim.ScenarioError, match=r"\{input: MB\}' or 'units: \{input: Mbit\}"):
        replay_table("created,runtime,input_mb\n0,1,2\n")


def test_cpu_header_is_speed_only_with_unit():
    run = run_sites("x,y,cpu_ghz,mem_gb\n0,0,2.5,4\n")
    assert (get_fog_column(run, "cpu_speed"), get_fog_column(run, "memory")) == ([2.5e9], [32e9])
    assert get_fog_column(run_sites("x,y,cpu\n0,0,4\n"), "cpu_speed") == [1e9]


@pytest.mark.parametrize(("header", "key"), [("size_MB", "input"), ("duration_ms", "runtime")])
def test_unread_column_notice_suggests_synonym(header, key):
    run = replay_table(f"created_s,{header}\n0,2\n", app={"runtime": 1}, units=None)
    assert has_notice(run, f"{header} (did you mean '{key}'?)")


def test_two_digit_year_after_month_name_spans_century():
    run = replay_table("created,runtime\n31-Dec-99 23:59:58,1\n01-Jan-00 00:00:03,1\n", units={"runtime": "s"})
    assert run.tasks.created.tolist() == [0, 5]


def test_missing_work_error_lists_columns():
    with pytest.raises(fogsim.ScenarioError, match=r"a task needs work.*\.csv has: created_s, cycles/bit"):
        replay_table("created_s,cycles/bit\n0,5\n", units=None)
