"""Each built-in policy against its stated rule."""

from types import SimpleNamespace

import numpy as np
import pytest
from librt.vecs import vec
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim
from fogsim.policies.fog.hfco import Hfco
from fogsim.policies.fog.hfco_steps import QLearner, Report


def get_execution_nodes(policy, times, fogs=2, **options):
    sections = make_linear_placement(fogs)
    sections["fogs"] |= options.pop("fog_options", {})
    config = make_small_scenario(times, **sections, **{"app": {"runtime": 10}, "cloud": {"startup": 15}} | options)
    return [name.removeprefix("fog-") for name in fogsim.run(config, policy=policy).tasks["node"]]


def test_fran_accepts_then_forwards_then_uses_cloud():
    assert get_execution_nodes("fran", [0, 1, 2]) == ["0", "1", "cloud"]
    assert get_execution_nodes({"name": "fran", "threshold": 8.5}, [0, 1, 2]) == ["0", "1", "0"]
    assert get_execution_nodes("fran", [0, 1], max_forwards=0) == ["0", "cloud"]


def test_cog_uses_cloud_when_sharing_is_slower():
    # With n tasks there, 10 s x (n + 1) must not exceed 10 s + 15 s. Tasks in flight count.
    assert get_execution_nodes("cog", [0] * 5, app={"runtime": 10, "input": 1}) == ["0", "1", "0", "1", "cloud"]


def test_partial_grant_counts_full_demand():
    # Two tasks of 0.6 GHz hold 1 GHz and request 1.2. A third would take 10 s x 1.8, against 10 s + 7 s.
    options = {"app": {"runtime": 10, "cpu": 6e8}, "fog_options": {"min_share": 0.5}}
    assert get_execution_nodes("cog", [0, 1, 2], fogs=1, cloud={"startup": 7}, **options) == ["0", "0", "cloud"]
    # The demand is 1.5 GHz at fog 0 and 1.2 at fog 1, while each holds 1.
    apps = make_single_task_apps(*((time, {"runtime": 10, "cpu": cpu}) for time, cpu in enumerate((1.5e9, 1.2e9, 1e8))))
    assert get_execution_nodes("least-loaded", [], apps=apps, fog_options={"min_share": 0.5}) == ["0", "1", "1"]


def test_fsync_uses_cloud_when_buffer_is_full():
    assert get_execution_nodes("fsync", [0, 1, 2]) == ["0", "0", "cloud"]
    assert get_execution_nodes({"name": "fsync", "buffer": 2}, [0, 1, 2, 3]) == ["0", "0", "0", "cloud"]


def test_baseline_choices_match_definitions():
    times = [0, 1, 2, 3, 4]
    assert get_execution_nodes("nearest", times) == ["0"] * 5
    assert get_execution_nodes("round-robin", times, fogs=4) == ["0", "1", "2", "0", "1"]
    assert get_execution_nodes("least-loaded", times) == ["0", "1", "0", "1", "0"]
    assert get_execution_nodes("earliest-start", times) == ["0", "1", "0", "1", "cloud"]
    chosen = get_execution_nodes("random", [0] * 1200, fogs=4)
    assert [chosen.count(name) for name in ("0", "1", "2", "cloud")] == pytest.approx([300] * 4, abs=45)


@pytest.mark.parametrize("policy", ["hfco", "fran", "cog", "fsync", "earliest-start"])
def test_oversized_task_goes_to_cloud(policy):
    assert get_execution_nodes(policy, [0], app={"runtime": 1, "cpu": 5e9}) == ["cloud"]


def test_hfco_rewards_and_state_match_hand_calculation():
    class ReportRecorder(fogsim.Policy):
        def at_device(self, decision):
            report = Report(0.1, 0.4, 1.0)
            report.query_fogs(decision, decision.neighbors, 3)
            report.compute_rewards(3.0, 0.01, 0.5)
            self.observed = tuple(report.levels), list(report.rewards)
            return decision.fogs[decision.task.id % 2]

    # At 1 s, fog 0 has 1/4 free until 3 s, fog 1 has 1/2 of its memory free, and fog 2 is idle. The upload takes 0.5 s.
    apps = make_single_task_apps(
        (0, {"cpu": 3e9, "runtime": 3}),
        (0, {"memory": 50, "runtime": 9}),
        (1, {"cpu": 2e9, "runtime": 1, "input": 5e5}),
    )
    sections = make_linear_placement(3)
    sections["fogs"] |= {"cpus": 4, "memory": 100}
    state, rewards = fogsim.run(
        make_small_scenario(**sections, apps=apps, cloud={"startup": 2}), policy=ReportRecorder
    ).policy.observed
    assert state == (3 + 2, 6, 6)
    assert rewards == pytest.approx([0.25 / 1.5 - 2 / 1, 0.5 / 1.25 - 0.5 / 2.5, 1 / 0.75 - 0.5 / 2.5, 0.5 - 3 / 3])


def test_hfco_update_matches_equation_20():
    q = [0.0, 0.0, 0.0]
    # Greedy (0), explore (2), greedy (2); action 1 is not allowed.
    rng = SimpleNamespace(random=lambda count: np.append(np.zeros(count - 3), [0.9, 0.2, 0.9]))
    assert QLearner(0.5, 0.5, 0.3, rng).run_updates(q, vec[float]([-1.0, 9.0, 2.0]), [0, 2], 3) == 2
    assert q == [-0.5, 0, 0.5 * 1 + 0.5 * (2 + 0.5 * 1)]


def test_hfco_online_update_uses_next_state():
    # Reward 3 - 0 for the idle fog. Greedy ties go to the fog; each later task updates its predecessor's value.
    run = fogsim.run(make_small_scenario([0, 5, 10]), policy=Hfco(mode="online", decide_at="devices", epsilon=0))
    assert run.policy.tables == {"device-0": {(6,): pytest.approx([0.9 * 0.3 + 0.1 * (3 + 0.9 * 0.3), 0])}}


def test_hfco_control_messages_exclude_warmup():
    config = make_small_scenario([0, 5, 10], **make_linear_placement(2), warmup=1, cloud={"startup": 9}, max_forwards=0)
    assert fogsim.run(config, policy="hfco").metrics["control_messages"] == 2 * ((2 + 2) + (2 + 2))
    assert fogsim.run(config, policy=Hfco(decide_at="fogs")).metrics["control_messages"] == 2 * (2 + 2)
