"""Meaningless combinations of keys, and the keys that make a scenario non-static."""

from pathlib import Path

import pytest
from builders import make_scenario

import fogsim
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.scenario.sections.nodes import Cloud
from fogsim.scenario.static_keys import list_unsupported_keys

SECTIONS = {
    "duration": "100 s",
    "fogs": "{count: 2, cpu_speed: 1 GHz}",
    "devices": "{count: 2}",
    "apps": "{arrivals: {poisson: 1/s}, runtime: 1 s}",
}
FOG = "count: 2, cpu_speed: 1 GHz"
SRPT = "queue: {discipline: shortest-first, preemptive: true}"
CELL = "{host: fog-0, users: 2, local_speed: 1 GHz, server_speed: 1 GHz, tasks: {input: 1 kbit, cycles: 1e6}}"


@pytest.mark.parametrize(
    ("line", "key", "cause"),
    [
        (f"fogs: {{{FOG}, sharing: fair, min_share: 50%}}", "fogs.min_share", "cannot be below 1"),
        (f"fogs: {{{FOG}, sharing: per-device, {SRPT}}}", "fogs.queue.preemptive", "does not suspend"),
        (f"fogs: {{{FOG}, queue: {{preemptive: true}}}}", "fogs.queue.preemptive", "no task sorts ahead"),
        (f"fogs: {{{FOG}, power: {{kappa: 1e-28, busy: 5 W}}}}", "fogs.power.busy", "not both"),
        (f"fogs: {{{FOG}, power: {{kappa: -1}}}}", "fogs.power.kappa", "at least 0"),
        (f"fogs: {{{FOG}, uplink: {{latency: 1 ms}}}}", "fogs.uplink", "add 'parent"),
        (f"fogs: {{{FOG}, parent: fgo}}", "fogs.parent", "no group of fogs is named 'fgo'"),
        (f"fogs: {{{FOG}, parent: cloud}}", "fogs.parent", "no parent links to the cloud"),
        (f"fogs: {{{FOG}, parent: fog}}", "fogs.parent", "cycle fog -> fog"),
        (f"fogs: [{{name: a, {FOG}, parent: b}}, {{name: b, {FOG}, parent: a}}]", "fogs.a.parent", "a -> b -> a"),
        (f"fogs: [{{name: a, {FOG}, parent: b}}, {{name: b, count: 0}}]", "fogs.a.parent", "has no fogs"),
        ("devices: {count: 2, attach: device}", "devices.attach", "no group of fogs"),
        ("devices: {count: 2, sharing: fair}", "devices.sharing", "no CPU"),
        ("devices: {count: 2, max_running: 1}", "devices.max_running", "no CPU"),
        (f"devices: {{count: 2, {SRPT}}}", "devices.queue.preemptive", "no CPU"),
        ("devices: {count: 2, power: {kappa: 1e-28}}", "devices.power.kappa", "no CPU"),
        ("devices: {count: 2, battery: 1 kJ}", "devices.battery", "never drains"),
        ("devices: {count: 2, battery: 1 kJ, power: {idle: 0}}", "devices.battery", "never drains"),
        ("devices: {count: 2, peers: {nearby: 1}}", "devices.peers", "no other device"),
        ("devices: {count: 1, cpu_speed: 1 GHz, peers: {nearby: 1}}", "devices.peers", "no other device"),
        ("devices: {count: 60000, cpu_speed: 1 GHz, peers: {nearby: 1000}}", "devices.peers", "limit"),
        ("devices: {count: 2, access: {energy_per_bit: 1e-9 J}}", "devices.access.energy_per_bit", "wired"),
        ("links: {access: {energy_per_bit: 1e-9 J}}", "links.access.energy_per_bit", "wired"),
        ("links: {access: {model: wifi, sharing: unlimited}}", "links.access.sharing", "contend"),
        ("links: {access: {model: shannon, fading: true, sharing: unlimited}}", "links.access.sharing", "fading"),
        ("links: {cloud: {latency: 1 s}}\ncloud: none", "links.cloud", "no effect"),
        ("cloud: false", "cloud", "expected 'none'"),
        ("cloud: {sharing: fair}", "cloud.sharing", "add cloud.cpus"),
        ("cloud: {power: {idle: 1 W}}", "cloud.power", "add cloud.cpus"),
        ("cloud: {cpus: 0}", "cloud.cpus", "at least 1"),
        ("cloud: {cpus: 1, sharing: fair, min_share: 50%}", "cloud.min_share", "cannot be below 1"),
        ("cloud: {cpus: 1, failures: {up: 9 s, down: 1 s}}", "cloud.failures", "links.cloud.failures"),
        ("cloud: {cpus: 1, energy_per_cycle: 1 J, power: {busy: 1 W}}", "cloud.energy_per_cycle", "keep one"),
        ("cloud: {cpus: 1000000, cpu_speed: 1000 GHz}", "cloud.cpus", "limit"),
        ("links: {access: {model: wifi, goodput: []}}", "links.access.goodput", "is an empty list"),
        ("devices: {count: 2, mobility: {model: nomadic}}", "devices.mobility.dwell", "is required with"),
        ("policy: local", "policy", "did you mean 'local-only'?"),
        ("time_slot: 101 s", "time_slot", "longer than the duration"),
        ("time_slot: 1e-10 s", "time_slot", "1e+12 slots"),
        (f"time_slot: 1 s\ncells: {CELL}", "time_slot", "hosted cell"),
        ("monitoring: {period: 1 us}", "monitoring.period", "2e+08 reports in all"),
        ("monitoring: {period: 1 ms, latency: 1 h}", "monitoring.latency", "in transit"),
    ],
)
def test_invalid_combination_reports_file_line_and_cause(working_directory, line, key, cause):
    other_lines = [f"{name}: {value}" for name, value in SECTIONS.items() if not line.startswith(name)]
    Path("bad.yaml").write_text("\n".join(["seed: 1", line, *other_lines]))
    with pytest.raises(fogsim.ScenarioError) as caught:
        fogsim.load_scenario("bad.yaml")
    [problem] = caught.value.problems
    assert (problem.source, problem.line, problem.key) == ("bad.yaml", 2, key)
    assert cause in str(problem)


def test_cpus_from_a_placement_file_allow_sharing_and_peers(working_directory):
    Path("sites.csv").write_text("x,y,cpu_speed (GHz)\n0,0,1\n1,1,\n")
    devices = {"placement": {"file": "sites.csv"}, "sharing": "fair", "peers": {"nearby": 1}}
    assert fogsim.load_scenario(make_scenario(devices=devices)).devices[0].count_cpu_devices() == 1


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("time_slot", 1),
        ("monitoring", {"period": 1}),
        ("fogs.sharing", "fair"),
        ("fogs.max_running", 1),
        ("fogs.queue.preemptive", True),
        ("fogs.failures", {"up": 9, "down": 1}),
        ("devices.peers", {"nearby": 1}),
        ("devices.battery", 1),
        ("cloud.cpus", 1),
        ("apps.on_deadline", "drop"),
        ("apps.divisible", True),
        ("links.access.model", "wifi"),
        ("links.backbone.sharing", "unlimited"),
    ],
)
def test_unsupported_key_makes_scenario_non_static(key, value):
    document = make_scenario(devices={"count": 2, "cpu_speed": 1e9, "power": {"idle": 1}})
    overrides = {"fogs.queue.discipline": "priority", "apps.deadline": 1}
    resolved = serialize_scenario(fogsim.load_scenario(document, overrides=overrides))
    assert fogsim.load_scenario(resolved).is_static
    scenario = fogsim.load_scenario(resolved, overrides={key: value})
    assert not scenario.is_static
    assert scenario.list_non_static_keys() == [key]


def test_future_key_is_unsupported_by_default():
    class ExtendedCloud(Cloud):
        region_count: int = 1

    assert list_unsupported_keys({"cloud": [ExtendedCloud()]}) == []
    assert list_unsupported_keys({"cloud": [ExtendedCloud(region_count=2)]}) == ["cloud.region_count"]
