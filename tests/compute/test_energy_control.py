"""Hand-worked cases of frequency and transmit-power control, link energy and batteries."""

import math

import numpy as np
import pytest
from timelines import NAN, assert_columns, make_simulation, run_tasks, sample_world

import fogsim

GIGACYCLE = {"cycles": 1e9}
KAPPA = {"kappa": 1e-27}  # 1 J for 1e9 cycles at 1 GHz.
PEERS = [
    {"name": "sender", "count": 1, "apps": ["a0"], "peers": {"nearby": 1}, "cpu_speed": 1e9},
    {"name": "helper", "count": 1, "apps": [], "cpu_speed": 1e9, "battery": 3, "power": {"busy": 2, "receive": 1}},
]


def keep_locally(decision):
    return decision.here


def test_chosen_frequency_sets_runtime_and_kappa_energy():
    predictions = []

    def choose_answer(decision):
        choice = fogsim.Choice(decision.here, cpu=5e8)
        predictions.extend([decision.predicted_finish(choice), decision.predicted_device_energy(choice)])
        return choice

    run = run_tasks([(0, None, GIGACYCLE)], choose_answer, devices={"cpu_speed": 2e9, "power": KAPPA | {"idle": 1}})
    assert_columns(run.tasks, finished=[2], cpu_granted=[5e8], energy_device=[0.25])
    assert predictions == pytest.approx([2, 0.25])
    assert run.metrics["energy_device"] == pytest.approx(100.25)


def test_chosen_cpu_is_a_share_of_the_server():
    rates = iter([np.float32(2.5e8), np.int64(7.5e8), 500_000_000, 2e9])
    run = run_tasks([(0, None, GIGACYCLE)] * 4, lambda decision: fogsim.Choice(decision.fogs[0], cpu=next(rates)))
    assert_columns(run.tasks, finished=[4, 4 / 3, 10 / 3, NAN], reason=[None] * 3 + ["never-fits"])


def test_prediction_at_fog_retains_chosen_cpu():
    finishes = []
    run_tasks(
        [(0, None, GIGACYCLE)],
        lambda decision: fogsim.Choice(decision.fogs[0], cpu=2.5e8),
        lambda decision: finishes.append(decision.predicted_finish(decision.here)) or decision.here,
    )
    assert finishes == [4]


@pytest.mark.parametrize(
    ("fogs", "tasks", "energies"),
    [
        ({"cpus": 2}, [(0, None, GIGACYCLE | {"cpu": 1.5e9})], [0.75**2]),
        ({"min_share": 0.5}, [(0, None, GIGACYCLE | {"cpu": 2e9})], [1]),  # One core at its full speed.
        ({"sharing": "fair"}, [(0, 2), (1, 0.5)], [1.5 + 0.5 / 4, 0.5 / 4]),
    ],
)
def test_kappa_uses_the_granted_rate_per_core(fogs, tasks, energies):
    assert_columns(run_tasks(tasks, fogs=fogs | {"power": KAPPA}).tasks, energy_fog=energies)


def test_transmit_power_scales_signal_and_energy():
    powers, rates = iter([0.5, 2]), []

    def choose_answer(decision):
        rates.append(decision.link(decision.fogs[0]).bandwidth)
        return fogsim.Choice(decision.fogs[0], transmit_power=next(powers))

    links = {"links.access": {"model": "shannon", "spectrum": 1e6, "latency": 0}}
    devices = {"power": {"transmit": 0.5}}
    run = run_tasks([(0, 0), (50, 0)], choose_answer, app={"input": 1e6}, devices=devices, overrides=links)
    airtimes = [1 / math.log2(1 + scale * (2 ** (rates[0] / 1e6) - 1)) for scale in (1, 4)]
    assert_columns(run.tasks, arrived=[airtimes[0], 50 + airtimes[1]], energy_device=[airtimes[0] / 2, airtimes[1] * 2])


def test_wired_link_energy_counts_both_directions():
    overrides = {"links.cloud.energy_per_bit": 1e-6}
    run = run_tasks([(0, 1, {"input": 2e6, "output": 1e6})], lambda decision: decision.cloud, overrides=overrides)
    assert_columns(run.tasks, energy_link=[3])
    assert run.metrics["energy_link"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("options", "keys", "message"),
    [
        ({}, {"cpu": 1e9}, "runtime is fixed"),
        ({}, {"cpu": 0}, "at least 1"),
        ({}, {"transmit_power": -1}, "watts above 0"),
        ({}, {"transmit_power": 1}, "no Shannon link"),
        ({"access": {"model": "shannon"}}, {"transmit_power": 1}, "set devices.power.transmit"),
    ],
)
def test_invalid_choice_raises_policy_error(options, keys, message):
    with pytest.raises(fogsim.PolicyError, match=message):
        run_tasks([(0, 1)], lambda decision: fogsim.Choice(decision.fogs[0], **keys), **options)


def test_transmit_power_at_fog_raises_policy_error():
    with pytest.raises(fogsim.PolicyError, match="its device sends nothing"):
        run_tasks([(0, 1)], None, lambda decision: fogsim.Choice(decision.here, transmit_power=1))


def test_idle_power_empties_battery_and_no_later_task_is_created():
    run = run_tasks([(9, 5), (10, 1), (11, 1)], devices={"battery": 10, "power": {"idle": 1}})
    assert_columns(run.tasks, status=["failed"], reason=["battery"], ended=[10], finished=[NAN])
    metrics = [run.metrics[key] for key in ("battery_depleted_share", "battery_lifetime_min", "energy_device")]
    assert metrics == pytest.approx([1, 10, 10])


@pytest.mark.parametrize("sharing", ["none", "fair"])
def test_battery_empties_during_execution_without_retry(sharing):
    devices = {"cpu_speed": 1e9, "sharing": sharing, "battery": 10, "power": {"idle": 1, "busy": 3}}
    run = run_tasks([(1, 1), (3, 5), (4, 5)], keep_locally, devices=devices, retries=2)
    assert_columns(run.tasks, reason=[None, "battery", "battery"], ended=[2, 14 / 3, 14 / 3], retries=[0, 0, 0])


def test_battery_empties_at_low_frequency():
    devices = {"cpu_speed": 1e9, "battery": 5e-5, "power": KAPPA}  # 1e-6 W at 10 MHz.
    run = run_tasks([(0, None, GIGACYCLE)], lambda decision: fogsim.Choice(decision.here, cpu=1e7), devices=devices)
    assert_columns(run.tasks, reason=["battery"], ended=[50])


@pytest.mark.parametrize(("sharing", "time"), [("fifo", 3), ("fair", 3), ("unlimited", 2)])
def test_battery_empties_during_transmission(sharing, time):
    devices = {"battery": 4, "power": {"transmit": 2}}
    run = run_tasks([(1, 1), (1, 1)], app={"input": 5e6}, access={"sharing": sharing}, devices=devices)
    assert_columns(run.tasks, reason=["battery"] * 2, ended=[time] * 2)
    assert run.tasks["energy_device"].sum() == pytest.approx(4)


@pytest.mark.parametrize(("size", "time"), [(5e6, 3), (1e6, 2)], ids=["receiving", "running"])
def test_empty_battery_of_peer_loses_the_attempt(size, time):
    def choose_answer(decision):
        return decision.peers[0] if decision.peers else decision.here

    run = run_tasks([(0, 5, {"input": size})], choose_answer, retries=1, overrides={"devices": PEERS})
    assert_columns(run.tasks, started=[time], tier=["local"], energy_device=[3])
    assert_columns(run.table("losses"), time=[time], reason=["node-down"])


def test_energy_battery_and_position_are_live():
    devices = {"battery": 10, "power": {"idle": 1, "transmit": 2}, "placement": [[3, 4]]}
    fogs = {"power": {"idle": 10, "busy": 30}}
    simulation = make_simulation([(1, 2, {"input": 1e6})], devices=devices, fogs=fogs)

    def read_energies(world):
        return world.devices[0].energy_used, world.devices[0].battery, world.fogs[0].energy_used

    expected = [(2.5, 7.5, 15), (5, 5, 50), (10, 0, 240)]
    assert sample_world(simulation, [1.5, 3, 20], read_energies) == [pytest.approx(row) for row in expected]
    world = simulation.world
    assert (world.devices[0].position, world.fogs[0].battery, world.devices[0].up) == ((3, 4), None, False)


@pytest.mark.parametrize(("power", "energies"), [({"busy": 1}, [200, 500]), (KAPPA, [200 / 400**2, 1 / 400 + 1 / 900])])
def test_energy_of_hundreds_of_sharing_tasks_is_live(power, energies):
    # 400 tasks share the CPU until 400 s, and 300 from then on.
    tasks = [(0, runtime, {"arrivals": {"times": [0] * count}}) for runtime, count in ((1, 100), (2, 300))]
    simulation = make_simulation(tasks, fogs={"sharing": "fair", "power": power})
    assert sample_world(simulation, [200, 500], lambda world: world.fogs[0].energy_used) == pytest.approx(energies)
