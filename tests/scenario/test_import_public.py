"""Each public file, as published. The expected counts are from the data sets' own descriptions."""

import pandas as pd
import pytest

import fogsim

BASE = {
    "duration": "5 s",
    "fogs": {"cpus": 4, "cpu_speed": "2 GHz"},
    "devices": {"count": 30},
    "apps": {"arrivals": {"poisson": "1/s"}, "cycles": 1e8, "input": "1 kB", "output": "1 kB"},
    "policy": "fran",
}
YAFS = {"units": {"cpu_speed": "MHz", "memory": "GB", "bandwidth": "kbps", "latency": "ms"}}


@pytest.mark.parametrize(
    ("file", "options", "fogs", "links", "notice"),
    [
        ("zoo/Abilene.graphml", {}, 11, 14, "14 latencies follow distance"),
        ("zoo/Abilene.gml", {}, 11, 14, "14 latencies follow distance"),
        ("zoo/Geant2012.graphml", {}, 40, 61, "22 links without a bandwidth"),
        ("zoo/Kdl.graphml", {}, 754, 895, "4 parallel links"),
        ("zoo/Ntt.graphml", {}, 47, 63, "16 components"),
        ("zoo/Ai3.graphml", {}, 10, 9, "10 nodes without coordinates"),
        ("zoo/Cogentco.gml", {}, 197, 243, "repeated labels"),
        ("topohub/germany50.json", {}, 50, 88, "88 latencies follow distance"),
        ("yafs/networkDefinition.json", YAFS, 101, 197, "1 memories above"),
    ],
)
def test_public_network_counts(public_data, tmp_path, file, options, fogs, links, notice):
    run = fogsim.run(BASE | {"topology": {"file": public_data / file, **options}})
    assert ((run.nodes.kind == "fog").sum(), (run.links.kind == "backbone").sum()) == (fogs, links)
    assert notice in run.notices[0]
    assert run.metrics["done"] == run.metrics["tasks"] > 0
    assert list(run.manifest["inputs"]) == [str((public_data / file).resolve())]


def test_melbourne_sites_and_users(public_data):
    sites = {"file": public_data / "eua/site-optus-melbCBD.csv"}
    users = {"placement": {"file": public_data / "eua/users-melbcbd-generated.csv"}, "range": "100 m"}
    run = fogsim.run(BASE | {"fogs": BASE["fogs"] | {"placement": sites}, "devices": users})
    assert run.nodes.kind.value_counts().to_dict() == {"device": 816, "fog": 125, "cloud": 1}
    connected_devices = run.links[run.links.kind == "access"].source.unique()
    assert any(f"{816 - len(connected_devices)} of 816 devices are out" in notice for notice in run.notices)
    assert (run.tasks.reason == "out-of-range").tolist() == (~run.tasks.device.isin(connected_devices)).tolist()


RAYCLOUDSIM = {
    "columns": {"created": "GenerationTime", "input": "TaskSize", "cycles_per_bit": "CyclesPerBit", "deadline": "DDL"},
    "units": {"created": "s", "input": "kbit", "deadline": "s"},
}


def replay_tasks(file, options):
    apps = {"replay": {"file": file, **options}}
    return fogsim.run(BASE | {"duration": "1 d", "apps": apps}, overrides={"fogs.count": 3}).tasks


@pytest.mark.parametrize("name", ["milan-testset.csv", "pakistan30k-testset.csv"])
def test_raycloudsim_trace(public_data, name):
    rows = pd.read_csv(public_data / "raycloudsim" / name).sort_values("GenerationTime", kind="stable")
    tasks = replay_tasks(public_data / "raycloudsim" / name, RAYCLOUDSIM)
    assert tasks.cycles.tolist() == pytest.approx((rows.TaskSize * 1000 * rows.CyclesPerBit).tolist())
    assert tasks.due.tolist() == pytest.approx((rows.GenerationTime + rows.DDL).tolist())


def test_azure_traces(public_data):
    tokens = {"columns": {"created": "TIMESTAMP", "runtime": "GeneratedTokens"}, "units": {"runtime": "20 ms"}}
    tasks = replay_tasks(public_data / "azure/AzureLLMInferenceTrace_code.csv", tokens)
    assert (len(tasks), tasks.created[:2].tolist(), tasks.runtime[0]) == (8819, [0, 0.052], 0.2)
    end_times = {"columns": {"ended": "end_timestamp", "runtime": "duration"}, "units": {"ended": "s", "runtime": "s"}}
    tasks = replay_tasks(public_data / "azure/Azure2021_200.csv", end_times)
    assert (len(tasks), (tasks.runtime == 0).sum()) == (199, 8)
    assert tasks.created[0] == pytest.approx(0.0794909 - 0.078)
