import collections
import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import fogsim
from fogsim.experiment.training import train
from fogsim.policies.stored import read_header

SMALL = {"duration": 10, "fogs.count": 4, "devices.count": 20}
CELL = {"cells.users": 3, "cells.slots": 40, "cells.evaluation_slots": 50}
THREE_TASKS = {
    "duration": 5,
    "fogs": {"cpu_speed": 1e9, "placement": [[0, 0], [100, 0]]},
    "devices": {"placement": [[1, 0]]},
    "apps": {"arrivals": {"times": [0, 2, 4]}, "runtime": 1},
}
FORMAT_1_POLICY = Path(__file__).parents[1] / "policies" / "hfco-format-1.npz"


def run_scenario(scenario, policy, overrides=None):
    return fogsim.Simulation(scenario, policy=policy, overrides=overrides).run()


class CountingPolicy(fogsim.Policy):
    learned = ("count", "by_node")

    def __init__(self, step: int = 1):
        self.step = step

    def setup(self, world):
        self.count, self.by_node = 0, collections.defaultdict(int)

    def at_device(self, decision):
        if not self.frozen:
            self.count += self.step
            self.by_node[decision.here.name, self.count % 2] += 1
        return decision.cloud


class StoredValuePolicy(CountingPolicy):
    learned = ("value",)

    def __init__(self, value=None):
        super().__init__()
        self.value = value


def test_state_persists_across_episodes_and_freezes(working_directory):
    trained = train(THREE_TASKS, policy=CountingPolicy(step=5), episodes=3)
    assert trained.curve[["episode", "tasks"]].to_numpy().tolist() == [[1, 3], [2, 3], [3, 3]]
    stored = {"name": CountingPolicy, "file": trained.save("deep/count.npz")}
    for policy in (trained.policy, stored):
        policy_after_run = run_scenario(THREE_TASKS, policy).policy
        assert (policy_after_run.count, policy_after_run.step, policy_after_run.by_node) == (
            45,
            5,
            {("device-0", 1): 5, ("device-0", 0): 4},
        )
    assert run_scenario(THREE_TASKS, policy_after_run).policy.count == 45
    assert run_scenario(THREE_TASKS, stored | {"frozen": False}).policy.count == 60


def test_training_seeds_are_reproducible_distinct_and_large(working_directory):
    def get_training_seeds(policy=CountingPolicy, **options):
        return train(THREE_TASKS, policy=policy, episodes=2, **options).curve["seed"].tolist()

    train(THREE_TASKS, policy=CountingPolicy, episodes=2).save("a.npz")
    continued = train(THREE_TASKS, policy={"name": CountingPolicy, "file": "a.npz"}, episodes=2)
    assert get_training_seeds() + continued.curve["seed"].tolist() == read_header(continued.save("further.npz")).seeds
    all_seeds = continued.header.seeds + get_training_seeds(seed=2)
    assert len(set(all_seeds)) == 6 and min(all_seeds) > 10**15
    assert run_scenario(THREE_TASKS, continued.policy).policy.count == 12


@pytest.mark.parametrize("mode", ["sweep", "online"])
def test_hfco_is_stored_frozen_with_parameters(mode, working_directory):
    trained = train("hfco", policy={"name": "hfco", "mode": mode, "long_wait": "2 s"}, episodes=1, overrides=SMALL)
    training_run = fogsim.Simulation(trained.header.scenario, seed=trained.header.seeds[0]).run()
    result = run_scenario("hfco", {"name": "hfco", "file": trained.save("q.npz")}, SMALL)
    assert result.policy.tables == training_run.policy.tables != {}
    assert (result.policy.mode, result.policy.long_wait) == (mode, 2)
    assert list(result.manifest["inputs"]) == [str(working_directory / "q.npz")]
    assert_frame_equal(run_scenario(result.scenario, None).tasks, result.tasks)
    assert_frame_equal(run_scenario("hfco", trained.policy, SMALL).tasks, result.tasks)


def test_frozen_hfco_uses_q_table_or_rewards():
    from fogsim.policies.fog.hfco import Hfco

    policy = Hfco(mode="online", epsilon=1, decide_at="devices", admission="any")
    policy.frozen = True
    overlapping = {"apps.arrivals": {"times": [0, 0.5]}}
    assert run_scenario(THREE_TASKS, policy, overlapping).tasks["node"].tolist() == ["fog-0", "fog-1"]
    policy.tables = {"device-0": {(6, 6): [0.0, 0.0, 1.0]}}  # With both fogs idle, the cloud.
    assert run_scenario(THREE_TASKS, policy, overlapping).tasks["node"].tolist() == ["cloud", "cloud"]


@pytest.mark.parametrize("name", ["col", "col-sorted", "predictive"])
def test_stored_cell_policy_matches_training_run(name, working_directory):
    policy = {"name": name, **({"track": False} if name == "predictive" else {})}
    trained = train("col", policy=policy, episodes=4, overrides=CELL)
    assert trained.curve["episode"].tolist() == [1, 2, 3, 4]
    seed = {"seed": trained.header.seeds[0]}
    expected = run_scenario("col", policy, CELL | seed | {"cells.episodes": 4})
    stored = {"name": name, "file": trained.save("cell.npz")}
    for episodes in (0, 2):  # Frozen, it learns nothing from the scenario's own episodes.
        assert run_scenario("col", stored, CELL | seed | {"cells.episodes": episodes}).metrics == expected.metrics
    with pytest.raises(fogsim.FogsimError, match="trained for 3 users, and this cell has 8"):
        run_scenario("col", stored)


def test_training_selects_cell_or_network():
    scenario = THREE_TASKS | {"extends": "col", "policy": "hfco"}
    assert train(scenario, policy="col-sorted", episodes=1, overrides=CELL).header.policy == "ColSorted"
    assert train(scenario, episodes=1, overrides=CELL).header.policy == "Hfco"
    assert train(scenario, episodes=1, overrides=CELL, cell="cell").header.policy == "Col"


def test_sweep_loads_stored_policy(working_directory):
    class ThresholdPolicy(CountingPolicy):
        def at_device(self, decision):
            super().at_device(decision)
            return decision.cloud if self.count > 3 else decision.fogs[0]

    vary = {"policy": [{"name": ThresholdPolicy, "file": "count.npz"}]}
    for episodes, cloud_share in ((1, 0), (2, 1)):
        train(THREE_TASKS, policy=ThresholdPolicy, episodes=episodes).save("count.npz", overwrite=True)
        study = fogsim.sweep(THREE_TASKS, vary=vary, seeds=2, jobs=1)
        assert study.runs["cloud_share"].tolist() == [cloud_share] * 2


def test_supported_types_round_trip(working_directory):
    value = [None, True, 2**70, -np.inf, "é", b"\0", (1, (2,)), {"dict": 1, (0, 1): [np.float32(0.5)]}]
    trained = train(THREE_TASKS, policy=StoredValuePolicy([value, np.eye(2, dtype="i1")]), episodes=1)
    restored, array = run_scenario(THREE_TASKS, {"name": StoredValuePolicy, "file": trained.save("k.npz")}).policy.value
    assert restored == value
    np.testing.assert_array_equal(array, np.eye(2, dtype="i1"), strict=True)


@pytest.mark.parametrize("value", [[object()], np.array([None]), len, {1: collections.defaultdict(int)}])
def test_unsupported_type_raises_policy_error(value):
    with pytest.raises(fogsim.PolicyError, match=r"StoredValuePolicy\.value contains a"):
        train(THREE_TASKS, policy=StoredValuePolicy(value), episodes=1)


def test_format_1_policy_loads():
    # Trained with alpha 1 and beta 0, so Q is the reward: 1 - 0.002 / 0.01 for an idle fog, 0.5 - 3 for a slow cloud.
    policy = run_scenario(THREE_TASKS, {"name": "hfco", "file": FORMAT_1_POLICY}).policy
    assert policy.frozen and (policy.mode, policy.admission) == ("online", "any")
    assert policy.tables == {"device-0": {(6, 6): pytest.approx([0.8, 0.8, -2.5])}}


def write_modified_archive(path, **members):
    with np.load(FORMAT_1_POLICY) as archive:
        np.savez(path, **(dict(archive) | members))


def test_invalid_file_is_reported(working_directory):
    header = asdict(read_header(FORMAT_1_POLICY))
    write_modified_archive(
        "new.npz", fogsim_policy=np.frombuffer(json.dumps(header | {"format_version": 2}).encode(), "u1")
    )
    write_modified_archive("pickled.npz", arr_0=np.array([{}]))
    np.savez("other.npz", np.zeros(3))
    Path("truncated.npz").write_bytes(FORMAT_1_POLICY.read_bytes()[:-50])
    zipfile.ZipFile("empty.npz", "w").close()
    causes = dict.fromkeys(["pickled", "other", "truncated", "empty"], "damaged") | {
        "new": "upgrade",
        "absent": "cannot read",
    }
    for name, cause in causes.items():
        with pytest.raises(fogsim.FogsimError, match=f"{name}.npz.*{cause}|{cause}.*{name}.npz"):
            run_scenario(THREE_TASKS, {"name": "hfco", "file": f"{name}.npz"})


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"name": "cog"}, r"policy\.file: .* contains a trained Hfco, not Cog"),
        ({"name": "hfco", "mode": "sweep"}, r"policy\.mode: .* was trained with online"),
        ({"name": "hfco", "frozen": "perhaps"}, r"policy\.frozen"),
    ],
)
def test_mismatched_file_raises_scenario_error(policy, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        fogsim.load_scenario(THREE_TASKS, policy=policy | {"file": FORMAT_1_POLICY})


@pytest.mark.parametrize(
    ("scenario", "options", "cause"),
    [
        ("hfco", {"policy": "nearest"}, "nothing to train"),
        ("hfco", {"episodes": 0}, "must be an integer"),
        ("hfco", {"cell": "east"}, "no cell"),
        ("col", {"episodes": 10**6}, "more than the"),
        ("col", {"overrides": {"cells.episodes": 0}}, "no episodes"),
    ],
)
def test_invalid_argument_raises_error(scenario, options, cause):
    with pytest.raises(fogsim.FogsimError, match=cause):
        train(scenario, **options)


def test_train_command_output_resolves_relative_to_scenario(cli, working_directory):
    Path("study").mkdir()
    Path("study/base.json").write_text(json.dumps(run_scenario(THREE_TASKS, "hfco").scenario))
    Path("study/use.yaml").write_text("extends: base.json\npolicy: {name: hfco, file: q.npz}")
    result = cli("train", "study/base.json", "--episodes", 2, "--out", "study/q.npz")
    assert result.status == 0 and [line.split()[0] for line in result.out.splitlines()[2:]] == ["1", "2"]
    assert fogsim.load_scenario("study/use.yaml").files == [working_directory / "study/q.npz"]
    assert json.loads(cli("run", "study/use.yaml", "--json").out)["done"] == 3
    rejected = cli("train", "study/base.json", "--out", "study/use.yaml")
    assert rejected.status == 2 and "no stored policy" in rejected.err and not rejected.out
    assert Path("study/use.yaml").read_text().startswith("extends")
