"""Block fading on Shannon links."""

import itertools
import math

import numpy as np
import pytest
from builders import make_scenario
from numpy.testing import assert_allclose
from scipy import integrate, stats
from small import make_single_task_apps, make_small_scenario

import fogsim
from fogsim.processes.mobility.radio import compute_ergodic_rate

FADING = {"model": "shannon", "fading": True}
POSITIONS = {"fogs": {"placement": [[0, 0]]}, "devices": {"placement": [[100, 0]]}}
SHARING = pytest.mark.parametrize("sharing", ["fifo", "fair"])


def make_fading_scenario(access=None, **sections):
    """The device is at the reference distance, so its mean signal-to-noise ratio is `snr`."""
    return make_small_scenario(**POSITIONS | sections, links={"access": FADING | {"latency": 0} | (access or {})})


def integrate_rayleigh_rate(snr):
    return 1e6 * integrate.quad(lambda gain: math.log2(1 + snr * gain) * math.exp(-gain), 0, 60, epsabs=0)[0]


@pytest.fixture
def known_blocks(monkeypatch):
    """Return access settings whose blocks of 1 s have the rates 1, 2, 4, 1, 2, 4, ... Mbps."""
    monkeypatch.setattr("fogsim.experiment.link_builder.compute_fading_gain", lambda *key: (1, 3, 15)[key[-1] % 3])
    return {"snr": 1, "coherence_time": 1}


@pytest.mark.parametrize(
    ("sharing", "arrivals", "airtimes"),
    [
        # The first sends 0.5 + 2 Mbit until 2 s, and its last 1 Mbit in 0.25 s. The second then takes 0.5 s.
        ("fifo", [2.25, 2.75], [1.75, 0.5]),
        # From 1 s each gets half: 1 Mbit until 2 s, and 1 Mbit until 2.5 s. The first sends its last 1 Mbit alone.
        ("fair", [2.75, 2.5], [1.5, 0.75]),
    ],
)
def test_transfer_across_blocks_matches_hand_calculation(known_blocks, sharing, arrivals, airtimes):
    apps = make_single_task_apps((0.5, {"runtime": 0, "input": 3.5e6}), (1, {"runtime": 0, "input": 2e6}))
    document = make_fading_scenario(known_blocks | {"sharing": sharing}, apps=apps)
    tasks = fogsim.run(document, overrides={"devices.power": {"transmit": 2}}).tasks
    assert_allclose(tasks["arrived"], arrivals)
    assert_allclose(tasks["energy_device"], 2 * np.array(airtimes))


@SHARING
def test_outage_cancels_fading_transfer(known_blocks, sharing):
    # The outage discards 1.5 s. From 2.5 s the retry sends 2 Mbit until 3 s, 1 Mbit until 4 s, and 1 Mbit in 0.5 s.
    access = known_blocks | {"sharing": sharing, "failures": {"outages": [{"at": 1.5, "lasts": 1}]}}
    document = make_fading_scenario(access, app={"runtime": 0, "input": 4e6}, retries=1)
    tasks = fogsim.run(document, overrides={"devices.power": {"transmit": 1}}).tasks
    assert_allclose(tasks.loc[0, ["arrived", "energy_device"]].astype(float), [4.5, 3.5])


def measure_gains(seed=1, device="device-0", fog="fog-0", direction="input"):
    """Return the gains of 1,000 consecutive blocks, from the transfer times of 1-bit messages."""

    class FixedFog(fogsim.Policy):
        def at_device(self, decision):
            return next(node for node in decision.fogs if node.name == fog)

    app = {"arrivals": {"times": (np.arange(1000) + 0.5).tolist()}, direction: 1, "runtime": 0}
    positions = {"fogs": {"count": 2, "placement": [[0, 100], [0, -100]]}}
    positions["devices"] = {"count": 2, "placement": [[0, 0], [0, 0]]}
    document = make_fading_scenario({"coherence_time": 1}, **positions, app=app, duration=1000)
    hops = fogsim.run(document, policy=FixedFog, seed=seed).hops
    hops = hops[hops["source" if direction == "input" else "target"] == device]
    return np.expm1(math.log(2) / (hops["cleared"] - hops["sent"]).to_numpy() / 1e6) / 10


def test_gains_are_rayleigh_independent_and_reciprocal():
    gains = measure_gains()
    assert stats.kstest(gains, "expon").pvalue > 0.01
    assert_allclose(measure_gains(direction="output"), gains, rtol=1e-4)
    others = [np.roll(gains, 1), measure_gains(seed=2), measure_gains(device="device-1"), measure_gains(fog="fog-1")]
    for first, second in itertools.combinations([gains, *others], 2):
        assert abs(np.corrcoef(first, second)[0, 1]) < 4 / math.sqrt(len(gains))


@pytest.mark.parametrize("snr", [1e-5, 0.0019, 0.0021, 1, 10, 1e4])
def test_ergodic_rate_matches_numerical_integral(snr):
    assert compute_ergodic_rate(1e6, snr) == pytest.approx(integrate_rayleigh_rate(snr), rel=1e-5)


@SHARING
@pytest.mark.parametrize("snr", [0.5, 10])
def test_saturated_link_reaches_ergodic_capacity(snr, sharing):
    # About 20,000 blocks, so the standard error is below 0.7%. No message spans 1,000 blocks.
    rate = integrate_rayleigh_rate(snr)
    app = {"arrivals": {"times": np.repeat(np.arange(50) * 40.0, 2).tolist()}, "runtime": 0, "input": 10 * rate}
    tasks = fogsim.run(make_fading_scenario({"snr": snr, "sharing": sharing}, app=app, duration=2000)).tasks
    busy_periods = tasks.groupby("created")["arrived"].max() - np.arange(50) * 40
    assert busy_periods.mean() == pytest.approx(20, rel=0.02)
    assert busy_periods.std() > 0.1


def test_fifo_and_fair_sharing_end_busy_period_together():
    app = {"runtime": 0, "input": {"uniform": [1e6, 3e6]}}
    fifo, fair = (
        fogsim.run(make_fading_scenario({"sharing": sharing}, times=np.arange(20) / 10, app=app)).tasks["arrived"]
        for sharing in ("fifo", "fair")
    )
    assert fair.max() == pytest.approx(fifo.max(), rel=1e-9)
    assert fair.mean() > fifo.mean()


@SHARING
@pytest.mark.parametrize(("size", "coherence_time"), [(1e15, 0.05), (1e7, 1e-9)])
def test_long_message_has_bounded_event_count(sharing, size, coherence_time):
    document = make_fading_scenario({"sharing": sharing, "coherence_time": coherence_time}, app={"input": size})
    simulation = fogsim.Simulation(document)
    assert simulation.run().tasks["arrived"][0] == pytest.approx(size / integrate_rayleigh_rate(10), rel=1e-5)
    assert simulation.env.event_queue.sequence < 10_000


@SHARING
def test_predictions_use_ergodic_rate(sharing):
    class RecordPredictions(fogsim.Policy):
        def at_device(self, decision):
            fog = decision.fogs[0]
            link = decision.link(fog)
            self.values = link.bandwidth, link.backlog, decision.predicted_arrival(fog), decision.predicted_energy(fog)
            return fog

    rate = integrate_rayleigh_rate(10)
    document = make_fading_scenario({"sharing": sharing}, times=[0, 0], app={"input": rate})
    run = fogsim.run(document, policy=RecordPredictions, overrides={"devices.power": {"transmit": 3}})
    assert_allclose(run.policy.values, [rate, 1, 2, 3])


def test_fading_is_independent_of_other_devices_decisions():
    class FirstDeviceLocal(fogsim.Policy):
        def at_device(self, decision):
            return decision.here if decision.here.name == "device-0" else decision.fogs[0]

    devices = {"cpu_speed": 1e9, "placement": [[20, 0], [50, 0]]}
    apps = {"arrivals": {"times": [0, 10, 20]}, "runtime": 0.001, "input": 8e5}
    fogs = {"cpu_speed": 1e9, "placement": [[0, 0]]}
    document = make_scenario(fogs=fogs, devices=devices, apps=apps, links={"access": FADING})
    runs = [fogsim.run(document, policy=policy) for policy in ("nearest", FirstDeviceLocal)]
    first, second = (run.hops.query("source == 'device-1'").cleared.tolist() for run in runs)
    assert first == second


def test_fading_delay_has_stable_mean():
    apps = {"arrivals": {"poisson": 1}, "runtime": 0.01, "input": 5e5}
    fogs, devices = {"cpu_speed": 1e9, "placement": [[0, 0]]}, {"placement": [[100, 0]]}
    document = make_scenario(duration=2000, fogs=fogs, devices=devices, apps=apps, links={"access": FADING})
    delays = [fogsim.run(document, seed=seed).metrics["delay_mean"] for seed in range(10)]
    assert max(delays) < 1.2 * min(delays)
