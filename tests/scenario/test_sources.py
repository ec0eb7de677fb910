"""The pairing of device groups with apps."""

from builders import make_scenario

import fogsim


def test_sources_follow_group_order_then_app_order(working_directory):
    (working_directory / "tasks.csv").write_text("created,runtime,app\n1,1,left\n2,1,right\n")
    apps = [{"name": name, "arrivals": {"poisson": 1}, "runtime": 1} for name in ("a", "b")]
    apps.append({"name": "trace", "replay": {"file": "tasks.csv", "units": {"created": "s", "runtime": "s"}}})
    devices = [
        {"name": "reversed", "count": 1, "apps": ["b", "a", "b"]},
        {"name": "empty", "count": 0},
        {"name": "labels", "count": 1, "apps": ["left", "right"]},
        {"name": "all", "count": 1},
    ]
    scenario = fogsim.load_scenario(make_scenario(apps=apps, devices=devices))
    pairs = [f"{group.name}:{app.name}" for group, app in scenario.iter_sources()]
    assert pairs == ["reversed:a", "reversed:b", "labels:trace", "all:a", "all:b", "all:trace"]
