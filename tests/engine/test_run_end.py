"""When a run and its periodic processes end, and times that differ only by rounding."""

import math

import pytest
from builders import FOG, make_scenario

import fogsim

RANDOM_FAILURES = FOG | {"failures": {"up": {"exponential": 100}, "down": 1}}


class TickCounter(fogsim.Policy):
    tick = 1.0
    tick_count = 0

    def at_device(self, decision):
        return decision.fogs[0]

    def on_tick(self, world):
        self.tick_count += 1


@pytest.mark.parametrize(
    "sections", [{}, {"fogs": RANDOM_FAILURES}, {"devices": {"count": 1, "mobility": {"speed": 5}}}], ids=str
)
def test_run_until_infinity_gives_same_tables(sections):
    scenario = make_scenario(**sections)
    simulation, expected = fogsim.Simulation(scenario, policy=TickCounter), fogsim.run(scenario, policy=TickCounter)
    simulation.env.run(until=math.inf)
    run = simulation.run()
    assert run.metrics["done"] == 1
    assert all(run.table(name).equals(expected.table(name)) for name in expected.table_names)


def test_ticks_stop_when_run_ends():
    simulation = fogsim.Simulation(make_scenario(duration=5), policy=TickCounter)
    simulation.env.run(until=2000)
    assert simulation.run().policy.tick_count == 5


@pytest.mark.parametrize("step_count", [1, 5000])
def test_user_process_may_settle_long_after_duration(step_count):
    class LateSettler(TickCounter):
        tick = None

        def setup(self, world):
            self.env = world.env

        def at_device(self, decision):
            self.env.process(self.settle_later(decision))
            return fogsim.HOLD

        def settle_later(self, decision):
            for _ in range(step_count):
                yield self.env.timeout(50)
            decision.settle(decision.fogs[0])

    assert fogsim.run(make_scenario(duration=1), policy=LateSettler).tasks.completed[0] > 50 * step_count


@pytest.mark.parametrize("tick", [None, 1.0])
def test_unsettled_decision_raises_policy_error(tick):
    policy = TickCounter()
    policy.tick, policy.at_device = tick, lambda decision: fogsim.HOLD
    with pytest.raises(fogsim.PolicyError, match="never settled 1"):
        fogsim.run(make_scenario(duration=1), policy=policy)


@pytest.mark.parametrize("policy", ["nearest", "fran", "hfco", "local-only"])
@pytest.mark.parametrize(("gap", "duration", "expected_count"), [(0.1, 1, 9), (0.1, 60, 599), (0.7, 2.1, 2)])
def test_arrival_at_time_of_completion_finds_idle_cpu(policy, gap, duration, expected_count):
    no_queue = {"cpus": 1, "queue": {"limit": 0}}
    apps = {"arrivals": {"gaps": gap}, "runtime": gap}
    scenario = make_scenario(duration=duration, fogs=FOG | no_queue, devices=FOG | no_queue, apps=apps)
    metrics = fogsim.run(scenario, policy=policy).metrics
    assert (metrics["tasks"], metrics["dropped"], metrics["cloud_share"]) == (expected_count, 0, 0)


def test_rounding_causes_no_partial_grant():
    apps = {"arrivals": {"gaps": 0.1}, "runtime": 0.1, "cpu": 2.5e9}
    tasks = fogsim.run(make_scenario(fogs=FOG | {"min_share": 0.5}, apps=apps)).tasks
    assert (tasks.cpu_granted == 2.5e9).all()
