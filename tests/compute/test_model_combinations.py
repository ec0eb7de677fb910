"""Seeded property tests over random combinations of all models."""

import os

import invariants
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fogsim
from fogsim.policies.fog import BUILT_IN

SEEDS = range(*map(int, os.environ.get("FOGSIM_TEST_SEEDS", "0:24").split(":")))
ONLINE_POLICIES = [name for name in BUILT_IN if name not in ("clairvoyant", "exact", "cloud-only", "local-only")]
FAILURES = {"up": {"exponential": 4}, "down": {"exponential": 1}}


class ScenarioGenerator:
    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)

    def draw_value(self, *values):
        return values[self.rng.integers(len(values))]

    def draw_keys(self, probability=0.35, **keys):
        """Return each of `keys` with `probability`."""
        return {key: value for key, value in keys.items() if self.rng.random() < probability}

    def draw_scheduling(self):
        discipline = self.draw_value("fifo", "shortest-first", "earliest-deadline", "priority")
        queue = {"discipline": discipline} | self.draw_keys(limit=self.draw_value(0, 2))
        keys = self.draw_keys(memory=4e9, max_running=self.draw_value(1, 3)) | {"queue": queue}
        if sharing := self.draw_value(None, None, None, "fair", "per-device"):
            return keys | {"sharing": sharing}
        queue["preemptive"] = discipline != "fifo" and self.draw_value(True, True, False)
        return keys | self.draw_keys(min_share=0.4)

    def draw_power(self):
        return {"idle": self.draw_value(0, 1)} | self.draw_value({"busy": 3}, {"kappa": 1e-27})

    def draw_fogs(self, name):
        keys = {"name": name, "count": 2, "cpus": self.draw_value(1, 3), "cpu_speed": self.draw_value(1e9, 2e9)}
        return keys | self.draw_scheduling() | self.draw_keys(power=self.draw_power(), failures=FAILURES, price=1)

    def draw_devices(self, name, has_cpu):
        mobility = self.draw_value({"speed": 150}, {"model": "nomadic", "dwell": {"exponential": 2}})
        keys = {"name": name, "count": 2, "nearby": self.draw_value(1, 3)}
        keys |= self.draw_keys(0.25, mobility=mobility, range=300, attach="edge")
        keys |= self.draw_keys(0.5, peers={"nearby": 2} | self.draw_keys(range=300))
        power = self.draw_power() if has_cpu else {"idle": 1}
        if self.draw_value(True, False):
            keys |= {"power": power | {"transmit": 2, "receive": 1}} | self.draw_keys(0.6, battery=10)
        if has_cpu:
            keys |= {"cpu_speed": 1e9} | self.draw_scheduling() | self.draw_keys(0.2, run_locally="when-idle")
        return keys

    def draw_app(self, name, time_slot, has_cloud):
        arrivals = [{"poisson": 0.7}, {"periodic": 1}, {"times": [0, 0, 1, 1, 2, 5, 5]}]
        arrivals.append({"bernoulli": 0.3} if time_slot else {"poisson": 1, "profile": [[0, 2], [3, 0.2]]})
        runtimes = {"edge": 1, "mobile": {"uniform": [1, 2]}} | ({"cloud": 0.5} if has_cloud else {})
        work = [{"runtime": 1}, {"runtime": {"exponential": 1}}, {"cycles": {"uniform": [1e8, 3e9]}}, {"cycles": 1e9}]
        size = self.draw_value(2.5e5, {"uniform": [0, 1e6]})
        keys = {"name": name, "arrivals": self.draw_value(*arrivals), "priority": {"choice": [0, 1, 2]}}
        keys |= self.draw_value(*work, {"runtimes": runtimes}) | self.draw_keys(0.7, input=size, output=size)
        keys |= self.draw_keys(cpu={"uniform": [5e8, 2e9]}, memory={"uniform": [0, 3e9]}, divisible=True)
        deadline = {"deadline": self.draw_value(2, {"uniform": [0, 5]})}
        return keys | self.draw_value({}, deadline, *[deadline | {"on_deadline": "drop"}] * 2)

    def draw_link(self):
        keys = {"latency": self.draw_value(0, 0.05), "sharing": self.draw_value("fifo", "fifo", "fair", "unlimited")}
        return keys | self.draw_keys(0.2, failures=FAILURES)

    def draw_scenario(self):
        time_slot, fogs = self.draw_value(None, None, None, 0.25, 0.1), [self.draw_fogs(n) for n in ("edge", "core")]
        fogs[0] |= self.draw_keys(parent="core")
        finite_cloud = {"cpus": 2, "startup": 0.25, "power": self.draw_power()} | self.draw_scheduling()
        cloud = self.draw_value("none", {"startup": 0.5}, finite_cloud)
        links = {kind: self.draw_link() for kind in ("access", "backbone", "cloud")[: 2 if cloud == "none" else 3]}
        links["backbone"] |= {"bandwidth": 2e6} | self.draw_keys(energy_per_bit=1e-6)
        radios = [{"model": "wifi", "goodput": [2e6, 1e6]}, {"model": "shannon", "spectrum": 2e5}]
        radios.append({"model": "shannon", "spectrum": 2e5, "fading": True, "coherence_time": 0.4})
        links["access"] |= self.draw_value(*[{"bandwidth": 1e6}] * 3, *radios)
        if "model" in links["access"] and links["access"]["sharing"] == "unlimited":
            links["access"]["sharing"] = "fifo"
        return {
            "seed": self.seed,
            "duration": 8,
            "time_slot": time_slot,
            "fogs": fogs,
            "cloud": cloud,
            "links": links,
            "devices": [self.draw_devices("mobile", True), self.draw_devices("other", self.draw_value(True, False))],
            "apps": [self.draw_app(name, time_slot, cloud != "none") for name in "ab"],
        } | self.draw_keys(
            warmup=2,
            retries=self.draw_value(2, {"limit": 2, "delay": 0.3}),
            monitoring={"period": 1, "latency": self.draw_value(0, 1.5)},
        )


class RandomAnswerPolicy(fogsim.Policy):
    """Gives every kind of answer, reads every prediction, and reconsiders waiting tasks."""

    tick = 0.7

    def setup(self, world):
        self.world, self.held_decisions = world, []

    def draw_choice(self, decision):
        node, task, conditions = decision.choices[self.rng.integers(len(decision.choices))], decision.task, {}
        if self.rng.random() < 0.2:
            conditions["not_before"] = decision.now + self.rng.random()
        if task.cycles and self.rng.random() < 0.3:
            conditions["cpu"] = self.rng.uniform(3e8, 2e9)
        is_sent = decision.here is task.device and node is not task.device
        if is_sent and task.device.battery and self.world.scenario.links.access.model == "shannon":
            conditions["transmit_power"] = self.rng.uniform(0.5, 5)
        choice = fogsim.Choice(node, **conditions) if conditions else node
        assert decision.now <= decision.predicted_finish(choice) <= decision.predicted_completion(choice)
        assert decision.predicted_start(node) >= decision.now and decision.predicted_energy(choice) >= 0
        return choice

    def draw_answer(self, decision):
        if not decision.choices or self.rng.random() < 0.03:
            return fogsim.DROP
        if decision.task.divisible and self.rng.random() < 0.6:
            shares = {self.draw_choice(decision): self.rng.random() + 0.1 for _ in range(3)}
            return fogsim.Split({choice: share / sum(shares.values()) for choice, share in shares.items()})
        return self.draw_choice(decision)

    def at_device(self, decision):
        if self.rng.random() < 0.1:
            self.held_decisions.append(decision)
            return fogsim.HOLD
        return self.draw_answer(decision)

    def at_fog(self, decision):
        return decision.here if self.rng.random() < 0.6 else self.at_device(decision)

    def on_tick(self, world):
        decisions, self.held_decisions = self.held_decisions, []
        for decision in decisions:
            decision.settle(self.draw_answer(decision))
        for node in () if world.scenario.monitoring else (*world.fogs, *world.devices):
            tasks = [task for task in node.waiting if task.started is None]
            if tasks and (node.kind == "fog" or tasks[-1].device is node) and self.rng.random() < 0.3:
                decision = world.reconsider(tasks[-1])
                decision.settle(self.draw_answer(decision))


def check_periodically(env, world):
    while True:
        yield env.timeout(max(0.1 * 2**0.5, env.now / 50))
        invariants.check_nothing_idles(world)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_combination_satisfies_invariants(seed):
    generator = ScenarioGenerator(seed)
    scenario = generator.draw_scenario()
    policy = generator.draw_value(*ONLINE_POLICIES) if seed % 3 == 2 else RandomAnswerPolicy
    simulation = fogsim.Simulation(scenario, policy=policy, record_decisions=seed % 4 == 0)
    simulation.env.process(check_periodically(simulation.env, simulation.world))
    run, world = simulation.run(), simulation.world
    groups = {group["name"]: group for group in (*scenario["fogs"], *scenario["devices"])}
    invariants.check_each_task_ends_once(run)
    invariants.check_resources_are_released(world)
    invariants.check_executions(run, groups | {"cloud": scenario["cloud"]})
    invariants.check_work_is_conserved(run)
    invariants.check_energy_adds_up(run, world)

    tasks, parts = run.tasks, run.breakdown.drop(columns="total")
    assert (parts >= 0).all(axis=None)
    assert_allclose(parts.sum(axis=1), tasks["ended"] - tasks["created"], atol=1e-9)
    is_droppable = tasks["app"].isin([app["name"] for app in scenario["apps"] if "on_deadline" in app])
    assert (tasks["ended"] <= tasks["due"] + 1e-9)[is_droppable].all()
    assert run.fog_series(step=2)["load"].between(-1e-9, 1 + 1e-9).all()
    metrics = fogsim.run(scenario, policy=policy, trace=False).metrics
    assert set(run.metrics) - set(metrics) <= {"delay_lower_bound"}
    assert metrics == pytest.approx({key: run.metrics[key] for key in metrics}, nan_ok=True)
