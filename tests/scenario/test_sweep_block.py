from pathlib import Path

import pytest

import fogsim
from fogsim.scenario.ranges import expand_range


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("5..30:5", [5, 10, 15, 20, 25, 30]),
        ("1..3", [1, 2, 3]),
        ("1..6:2", [1, 3, 5]),
        ("30..10:10", [30, 20, 10]),
        ("0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        ("1e9..2e9:5e8", [1e9, 1.5e9, 2e9]),
        ("1..64:x4", [1, 4, 16, 64]),
        ("0..1 s:0.5", ["0 s", "0.5 s", "1 s"]),
        ("500ms..1s:250ms", ["500 ms", "750 ms", "1000 ms"]),
        ("1 Mbps .. 1 Gbps : x100", ["1 Mbps", "100 Mbps"]),
        ("-5..5 dB:5", ["-5 dB", "0 dB", "5 dB"]),
        ("1/s..2/s", ["1 /s", "2 /s"]),
        ("../mine.py:Mine", ["../mine.py:Mine"]),
    ],
)
def test_range_expands_to_values(text, values):
    assert expand_range(text) == values


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("vary: {fogs.cuont: [1]}", r"a.yaml:3: sweep.vary.fogs.cuont: .*did you mean 'count'"),
        ("vary: {fogs.count: 1..5:0}", "step of zero"),
        ("vary: {fogs.count: 1..1e12}", "1,000,000,000,000 values"),
        ("vary: {fogs.count: 0..64:x2}", "must rise from above zero"),
        ("vary: {fogs.count: []}", "at least one value"),
        ("vary: {cloud.startup: 1..3}", "has no unit"),
        ("vary: {cloud.startup: 1 ms..3 s}", "mixes units"),
        ("vary: {cloud.startup: 1 s..3 GHz:1 s}", "cannot mix"),
        ("vary: {policy: [hfco, frun]}", "did you mean 'fran'"),
        ("vary: {fogs.count: 1..1000, devices.count: 1..1000}", "1,000,000 combinations"),
        ("seeds: 1e7", "10,000,000 runs"),
        ("{vary: {fogs.count: 1..2, devices.count: 1..3}, together: [fogs.count, devices.count]}", "equally many"),
        ("{vary: {fogs.count: 1..2}, together: [fogs.count, devices.count]}", "'devices.count' is not varied"),
    ],
)
def test_invalid_sweep_block_is_rejected_on_load(working_directory, block, message):
    Path("a.yaml").write_text(f"extends: hfco\nsweep:\n  {block}\n")
    with pytest.raises(fogsim.ScenarioError, match=message):
        fogsim.load_scenario("a.yaml")


def test_swept_value_is_validated_with_other_axes(working_directory):
    Path("a.yaml").write_text("extends: hfco\nsweep: {vary: {policy: fran, policy.threshold: 0..4 s}}")
    assert fogsim.load_scenario("a.yaml").policy.name == "hfco"
