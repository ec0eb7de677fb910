import json
import textwrap

import jsonschema
import pytest
from ruamel.yaml import YAML

import fogsim
from fogsim.scenario.loading.json_schema import build_json_schema
from fogsim.scenario.loading.resolved import format_scenario_yaml, serialize_scenario
from fogsim.scenario.loading.shipped import list_shipped_scenarios

VALID_YAML = """\
# Größe: a small scenario
duration: 10 s
fogs:
  count: 2
  cpu_speed: 2 GHz
  queue: {discipline: shortest-first}
devices: {count: 3}
apps:
  arrivals: {poisson: 0.5/s}
  runtime: {uniform: [500 µs, 2 s]}
policy: {name: fran, threshold: 50 ms}
"""


def write_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return path


def get_error_message(source, **options):
    with pytest.raises(fogsim.ScenarioError) as caught:
        fogsim.load_scenario(source, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        VALID_YAML.encode("utf-8-sig"),
        VALID_YAML.encode("utf-16"),
        VALID_YAML.encode("cp1252"),
        VALID_YAML.replace("\n", "\r\n\r\n"),
        "---\n"
        + VALID_YAML.replace("cpu_speed", "CPU-Speed")
        .replace("fogs", "Fogs")
        .replace("shortest-first", "Shortest_First"),
        VALID_YAML.replace("fran", "FRAN").replace("threshold", "Threshold").replace("2 GHz", "'2ghz'"),
        VALID_YAML.replace("devices: {count: 3}", "devices: [{<<: &base {count: 9}, count: 3}]"),
    ],
)
def test_encoding_and_key_variants_load_identically(working_directory, content):
    expected = serialize_scenario(fogsim.load_scenario(write_file(working_directory / "clean.yaml", VALID_YAML)))
    assert serialize_scenario(fogsim.load_scenario(write_file(working_directory / "saved.yaml", content))) == expected


def test_json_file_loads(working_directory):
    data = YAML(typ="safe").load(VALID_YAML)
    assert (
        fogsim.load_scenario(write_file(working_directory / "s.json", json.dumps(data, indent="\t")))
        .fogs[0]
        .cpu_speed.mean
        == 2e9
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cpu_speed", "cpu_sped", "s.yaml:5: fogs.cpu_sped: unknown key; did you mean 'cpu_speed'?"),
        ("2 GHz", "2000000000", "s.yaml:5: fogs.cpu_speed: 2e+09 has no unit; write a frequency"),
        ("2 GHz", "2 GB", "s.yaml:5: fogs.cpu_speed: 'GB' measures a size"),
        ("count: 2", "count: 2.5", "s.yaml:4: fogs.count: expected a whole number"),
        ("count: 2", "count: yes", "s.yaml:4: fogs.count: expected a plain number"),
        ("count: 2", "count: 2\n  count: 3", "s.yaml:5: fogs.count: duplicate key, first on line 4"),
        ("count: 2", "count: 1e9", "s.yaml:4: fogs.count: a mesh topology takes 1 to 100,000 fogs"),
        ("count: 2", "cpus: 2", "s.yaml:3: fogs.count: is required"),
        ("count: 3", "count: -3", "s.yaml:7: devices.count: must be at least 0"),
        ("count: 3", "count: 3, apps: [ap]", "s.yaml:7: devices.apps: no app is named 'ap'; did you mean 'app'?"),
        ("count: 3", "count: 3, cpus: 2", "s.yaml:7: devices.cpus: a device with cpus needs a cpu_speed"),
        ("count: 3", "placement: [[1, 2]]", "s.yaml:7: devices.placement.0.x: 1 has no unit"),
        ("shortest-first", "shortest", "s.yaml:6: fogs.queue.discipline: unknown choice 'shortest'; did you mean"),
        ("0.5/s", "0,5/s", "s.yaml:9: apps.arrivals: '0,5/s' looks like a decimal comma"),
        ("500 µs", "0,5 s", "s.yaml:10: apps.runtime.uniform: '0,5 s' looks like a decimal comma"),
        ("500 µs", "5 s", "s.yaml:10: apps.runtime.uniform: the first bound is above the second"),
        ("{uniform: [500 µs, 2 s]}", "[1 s, 2 s]", "s.yaml:10: apps.runtime: a list is not a distribution"),
        ("  runtime", "  cycles: 1e9\n  runtime", "apps.cycles: give runtime or cycles, not both"),
        ("0.5/s", "1e9/s", "s.yaml:2: duration: gives about 3e+10 tasks, above the limit of 100,000,000"),
        ("10 s", "10 s\nwarmup: 1 min", "s.yaml:3: warmup: must be shorter than the duration of 10 s"),
        ("10 s", ".nan", "s.yaml:2: duration: expected a finite number"),
        ("fran", "frann", "s.yaml:11: policy: unknown policy 'frann'; did you mean 'fran'?"),
        ("threshold", "treshold", "s.yaml:11: policy.treshold: unknown key; did you mean 'threshold'?"),
        ("50 ms", "50", "s.yaml:11: policy.threshold: 50 has no unit"),
        ("name: fran, threshold: 50 ms", "name: col", "col is a policy for a cell"),
        ("10 s", "10 s\ntopology: {edges: [[0, 2]]}", "s.yaml:3: topology.edges.0: an edge joins two different fogs"),
        ("10 s", "10 s\ntopology: {file: no.graphml}", "s.yaml:3: topology.file: cannot read"),
        ("10 s", "10 s\nextends: s.yaml", "s.yaml:3: extends: forms a cycle"),
        ("10 s", "10 s\nsweep: {vary: {fogs.cont: [1, 2]}}", "did you mean 'count'?"),
        ("  count: 2", "\tcount: 2", "s.yaml:4: not valid YAML"),
        ("{count: 3}", "{count: 3", "close the bracket opened on line 7"),
        ("10 s", "!!python/object/apply:os.getcwd []", "duration: expected a time"),
        ("duration: 10 s", "", "a fog network needs duration"),
    ],
)
def test_error_reports_location_and_cause(working_directory, old, new, message):
    write_file(working_directory / "s.yaml", VALID_YAML.replace(old, new))
    assert message in get_error_message("s.yaml")


def test_multiple_errors_are_reported_together(working_directory):
    write_file(
        working_directory / "s.yaml",
        VALID_YAML.replace("10 s", "10").replace("count: 3", "cont: 3").replace("fran", "x") + "duration: 1 s",
    )
    assert [line.split(":")[1] for line in get_error_message("s.yaml").splitlines()] == ["2", "7", "11", "12"]


ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIAS_BOMB, "limit of 200,000 values"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        ("a: &a {<<: *a}", "nested deeper"),
        ("# " + "x" * 3_000_000, "larger than the limit"),
        ("", "is not a scenario"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x81\x8d", "s.yaml"),
    ],
    ids=range(7),
)
def test_oversized_or_non_scenario_file_is_rejected(working_directory, text, cause):
    assert cause in get_error_message(write_file(working_directory / "s.yaml", text))


def test_extends_merges_sections_and_replaces_values(working_directory):
    write_file(
        working_directory / "lib" / "mine.py",
        "import fogsim\nclass P(fogsim.Policy):\n  def at_device(s, d): return d.cloud",
    )
    write_file(
        working_directory / "lib" / "base.yaml", "extends: hfco\npolicy: mine.py:P\nlinks: {access: {latency: 9 ms}}"
    )
    child_path = write_file(
        working_directory / "top.yaml", "extends: lib/base.yaml\napps: {runtime: {exponential: 2 s}, slack: null}"
    )
    scenario = fogsim.load_scenario(child_path)
    assert (scenario.links.access.latency, scenario.links.access.bandwidth, scenario.fogs[0].cpus) == (0.009, 2e6, 25)
    assert (scenario.apps[0].runtime.kind, scenario.apps[0].slack, scenario.apps[0].cpu.mean) == (
        "exponential",
        None,
        5.5e9,
    )
    assert scenario.files == [working_directory / "lib" / "mine.py"]


def test_error_in_base_file_reports_base_location(working_directory):
    write_file(working_directory / "base.yaml", VALID_YAML.replace("2 GHz", "2"))
    assert "base.yaml:5: fogs.cpu_speed" in get_error_message(
        write_file(working_directory / "top.yaml", "extends: base.yaml\nfogs: {cpus: 2}")
    )


def test_dotted_overrides_set_nested_values():
    overrides = {
        "devices.robot.count": 3,
        "fogs.server.queue.limit": None,
        "fogs.cpus": 2,
        "apps.2.cycles.uniform.1": 2e9,
        "policy.threshold": "1 s",
        "links.access.latency": 0.5,
    }
    scenario = fogsim.load_scenario("factory", policy="fran", overrides=overrides)
    assert [group.count for group in scenario.devices] == [200, 3, 8]
    assert (scenario.fogs[0].queue.limit, scenario.fogs[0].cpus, scenario.apps[2].cycles.bounds) == (
        None,
        2,
        (8e8, 2e9),
    )
    assert (scenario.policy.parameters, scenario.links.access.latency) == ({"threshold": 1}, 0.5)
    assert scenario.get_access_link(scenario.devices[2]).latency == 0.5
    assert fogsim.load_scenario(scenario, seed=4).devices[1].count == 3


def test_ambiguous_group_override_is_rejected():
    assert "choose from sensor, robot, camera" in get_error_message("factory", overrides={"devices.nearby": 3})
    assert "did you mean 'robot'?" in get_error_message("factory", overrides={"devices.robots.count": 3})


def test_source_dict_is_not_mutated():
    source = YAML(typ="safe").load(VALID_YAML) | {"extends": "hfco"}
    before = json.dumps(source)
    fogsim.load_scenario(source, overrides={"fogs.queue.limit": 1})
    assert json.dumps(source) == before


@pytest.mark.parametrize("name", list_shipped_scenarios())
def test_shipped_scenario_matches_schema_and_round_trips(name, working_directory):
    jsonschema.validate(YAML(typ="safe").load(list_shipped_scenarios()[name]), build_json_schema())
    scenario = fogsim.load_scenario(name)
    assert serialize_scenario(
        fogsim.load_scenario(write_file(working_directory / "again.yaml", format_scenario_yaml(scenario)))
    ) == serialize_scenario(scenario)


@pytest.mark.parametrize(("old", "new"), [("cpu_speed", "cpu_sped"), ("2 GHz", "2"), ("poisson", "poison")])
def test_schema_rejects_invalid_scenario(old, new):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(YAML(typ="safe").load(VALID_YAML.replace(old, new)), build_json_schema())
