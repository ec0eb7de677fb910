import gzip
from pathlib import Path

import numpy as np
import pytest
from builders import has_notice
from numpy.testing import assert_allclose
from small import make_small_scenario

import fogsim

pytestmark = pytest.mark.usefixtures("working_directory")

START = "$node_(0) set X_ 0\n$node_(0) set Y_ 0\n"
# Node 0 turns north at 4 s, before it reaches its first target. Node 10 never moves.
NS2 = """# nodes: 2
set god_ [God instance]
$ns_ at 4.0 "$node_(0) setdest 40 30 5"
$node_(10) set Y_ 7
$ns_ at 1.0 "$god_ set-dist 0 10 1"
# $ns_ at 2.0 "$node_(0) setdest 9 9 9"
$ns_ at 0 "$node_(0) setdest 100 0 1e1" ;# East.
$node_(10) set X_ 5
$node_(0) set Z_ 0.0
"""
BONNMOTION = "0.0 0 0 4.0 40 0 10.0 40 30\n0.0 5 7\n"
BONNMOTION_3D = "0.0 0 0 0 4.0 40 0 3 10.0 40 30 3\n0.0 5 7 0\n"


def run_file(path, **mobility):
    return fogsim.run(
        make_small_scenario(devices={"count": None, "mobility": {"file": str(path)} | mobility}, duration=600)
    )


def run_text(text, name="movement.tcl", **mobility):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return run_file(name, **mobility)


def get_waypoints(run):
    return run.table("tracks")[["time", "x", "y"]].values.tolist()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (NS2 + START, "scen-2"),
        ((START + NS2).replace("\n", "\r\n"), "a.ns_movements.gz"),
        (BONNMOTION, "a.movements.gz"),
        (BONNMOTION.replace("\n", " \r\n\r\n"), "a.txt"),
        ("#3D\n" + BONNMOTION_3D, "a.dat"),
        (BONNMOTION_3D, "a.movements"),
    ],
)
def test_formats_give_same_waypoints(text, name):
    run = run_text(text, name)
    assert get_waypoints(run) == [[0, 0, 0], [4, 40, 0], [10, 40, 30], [0, 5, 7]]
    assert has_notice(run, "1 devices have a height") == (BONNMOTION_3D in text)
    assert not has_notice(run, "skipped")


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ([(2, "setdest 10 0 5"), (9, "setdest 0 0 10")], [[2, 0, 0], [4, 10, 0], [9, 10, 0], [10, 0, 0]]),
        ([(0, "setdest 100 0 5"), (2, "setdest 100 0 0")], [[2, 10, 0]]),
        ([(0, "setdest 100 0 5"), (0, "setdest 0 8 2")], [[4, 0, 8]]),
        ([(0, "setdest 100 0 5"), (2, "set X_ 50"), (2, "set Y_ 60")], [[2, 10, 0], [2, 50, 60]]),
        ([(0, "setdest 3 0 4 1")], [[5, 3, 0]]),
    ],
)
def test_ns2_command_ends_current_leg(commands, expected):
    text = START + "".join(f'$ns_ at {time} "$node_(0) {command}"\n' for time, command in commands)
    assert get_waypoints(run_text(text)) == [[0, 0, 0], *expected]


def test_other_ns2_commands_get_notice():
    assert has_notice(run_text(START + "$node_(0) random-motion 0\n"), "not movement commands, such as line 3")


def test_origin_shifts_times():
    assert get_waypoints(run_text(BONNMOTION, "a.movements", origin="4 s"))[1:3] == [[0, 40, 0], [6, 40, 30]]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (START + '$ns_ at 1 "$node_(0) setdest 1 2"', "a.tcl", "line 3: setdest takes x, y"),
        (START + '$ns_ at 1 "$node_(0) setdest 1 2 -3"', "a.tcl", "line 3: speed -3 is below 0"),
        (START + '$ns_ at 1,5 "$node_(0) setdest 1 2 3"', "a.tcl", "line 3: time '1,5' is not a finite number"),
        (START + '$ns_ at 1 "$node_(0) setdest 1 2 3', "a.tcl", "line 3: expected"),
        (START + '$ns_ at 1 "$node_($i) setdest 1 2 3"', "a.tcl", "line 3: expected .* no Tcl variables"),
        (START + '$ns_ at 1 "$node_(1) setdest 1 2 3"', "a.tcl", "line 3: the node has no initial position"),
        ("# Empty.\n", "a.movements", "contains no node positions"),
        ("0 1 2\n0 1 2 5 1\n", "a.movements", "line 2: has 5 values"),
        ("0 1 2 9 1 2 5 1 2\n", "a.movements", "line 1: time 5 follows time 9"),
        ("0 1 nan\n", "a.movements", "line 1: nan is not a finite number"),
        ("0 1,5 2\n", "a.movements", "line 1: expected numbers"),
    ],
)
def test_invalid_file_is_rejected(text, name, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        run_text(text, name)


def test_public_samples_of_one_movement_agree(public_data):
    """BonnMotion's conversion to ns-2 adds a border of 10 m."""
    times = np.linspace(0, 600, 121)

    def sample_positions(name):
        tracks = run_file(public_data / name).table("tracks").groupby("device", observed=True)
        return np.array([[np.interp(times, track["time"], track[axis]) for axis in "xy"] for _, track in tracks])

    expected = sample_positions("bonnmotion/rwp_10.movements.gz") + 10
    assert len(expected) == 10
    assert_allclose(sample_positions("ns2/rwp_10.ns_movements"), expected, atol=1e-6)
