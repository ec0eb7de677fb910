"""The policy `split`, against worked cases and a search over simulated shares."""

import itertools

import pytest
from builders import has_notice
from small import make_small_scenario

import fogsim
from fogsim.policies.fog.split import SplitPolicy


def make_split_scenario(fog_speeds=(4e9,), *, times=(0,), access=None, app=None, device=None, fog=None, **sections):
    """Return a task of 1e9 cycles and 8 Mbit on a 1 GHz device, with an uplink of 8 Mbps and no cloud."""
    app = {"cycles": 1e9, "input": 8e6, "divisible": True} | (app or {})
    scenario = make_small_scenario(times, devices={"cpu_speed": 1e9} | (device or {}), app=app)
    scenario["fogs"] = [
        {"name": f"f{index}", "count": 1, "cpus": 1, "cpu_speed": speed} | (fog or {})
        for index, speed in enumerate(fog_speeds)
    ]
    scenario["links"] = {"access": {"bandwidth": 8e6, "latency": 0} | (access or {})}
    return scenario | {"cloud": "none"} | sections


class RecordingSplit(SplitPolicy):
    def at_device(self, decision):
        answer = super().at_device(decision)
        shares = answer.shares if isinstance(answer, fogsim.Split) else {answer: 1.0}
        self.shares = {node.group if node.kind == "fog" else node.kind: share for node, share in shares.items()}
        return answer


def run_split(scenario, **parameters):
    """Return the last task's shares and completion time."""
    run = fogsim.run(scenario, policy=RecordingSplit(**parameters))
    return run.policy.shares, run.tasks.completed.iloc[-1]


def test_single_fog_matches_closed_form():
    # x / 1 GHz = (1 - x) (1 s + 1/4 s)
    shares, completed = run_split(make_split_scenario())
    assert shares == pytest.approx({"device": 5 / 9, "f0": 4 / 9})
    assert completed == pytest.approx(5 / 9)


@pytest.mark.parametrize(
    ("sharing", "expected"),
    [
        ("fifo", 1 / (1 + 0.8 + 0.16)),  # The second part has the 0.2 T that the first one's upload leaves.
        ("fair", 1 / (1 + 2 / 2.25)),  # Equal parts, each at half the bandwidth.
        ("unlimited", 1 / (1 + 2 * 0.8)),
    ],
)
def test_parts_share_uplink(sharing, expected):
    assert run_split(make_split_scenario((4e9, 4e9), access={"sharing": sharing}))[1] == pytest.approx(expected)


def test_busy_device_keeps_less():
    # The first task holds the device for 5/9 s, and the uplink for 4/9 s: 5/9 + x = 4/9 + 1.25 (1 - x).
    shares, completed = run_split(make_split_scenario(times=(0, 0)))
    assert (shares["device"], completed) == pytest.approx((41 / 81, 86 / 81))


def test_high_latency_choice_is_unused():
    assert run_split(make_split_scenario(access={"latency": 1})) == ({"device": 1}, 1)


@pytest.mark.parametrize(("size", "expected"), [(8e6, "local"), (4e6, "fog")])
def test_indivisible_task_goes_to_best_choice(size, expected):
    run = fogsim.run(make_split_scenario(app={"divisible": False, "input": size}), policy="split")
    assert run.tasks.tier[0] == expected
    assert has_notice(run, "divisible")


@pytest.mark.parametrize(
    ("busy", "transmit", "weight", "local_share"),
    # From 5/9, a unit of share costs 1.25 s more at the fog, or 1 s more on the device, and saves 2 J.
    [(3, 1, 0.6, 5 / 9), (3, 1, 0.65, 0), (1, 3, 0.45, 5 / 9), (1, 3, 0.55, 1)],
)
def test_energy_weight_trades_time_for_energy(busy, transmit, weight, local_share):
    scenario = make_split_scenario(device={"power": {"idle": 0, "busy": busy, "transmit": transmit}})
    assert run_split(scenario, energy_weight=weight)[0].get("device", 0) == pytest.approx(local_share)


class GridSplit(fogsim.Policy):
    """Tries one point of a grid, in one sending order, for each task."""

    def __init__(self, points):
        self.points = points

    def at_device(self, decision):
        return fogsim.Split({decision.choices[index]: share for index, share in self.points[decision.task.id]})


@pytest.mark.parametrize(
    "options",
    [
        {"fog_speeds": (1e9, 6e9), "access": {"latency": 0.1}},
        {"fog_speeds": (3e9, 1e9), "access": {"sharing": "fair", "latency": 0.05}},
        {
            "fog_speeds": (4e9, 9e9),
            "access": {"model": "shannon", "bandwidth": 2e6},
            "app": {"input": 0, "output": 1e6},
        },
        {"fog_speeds": (2e9, 2e9), "app": {"input": 2e6, "output": 4e6}},
        {"fog_speeds": (1e9,), "app": {"input": 2e6}, "cloud": {"cpu_speed": 8e9, "startup": 0.1}},
        {
            "fog_speeds": (1e9, 2e9),
            "app": {"input": 1e6, "cpu": 2e9},
            "fog": {"sharing": "fair"},
            "device": {"cpus": 2},
        },
    ],
)
def test_completion_is_no_later_than_grid_search(options):
    step_count = 16
    points = [
        [
            (index, (first / step_count, second / step_count, (step_count - first - second) / step_count)[index])
            for index in order
        ]
        for order in ((0, 1, 2), (0, 2, 1))
        for first, second in itertools.product(range(step_count + 1), repeat=2)
        if first + second <= step_count
    ]
    times = [10 * index for index in range(len(points))]
    grid_scenario = make_split_scenario(times=times, duration=10 * len(points), **options)
    tasks = fogsim.run(grid_scenario, policy=GridSplit(points)).tasks
    grid_completion = (tasks.completed - tasks.created).min()
    assert 0.85 * grid_completion < run_split(make_split_scenario(**options))[1] <= grid_completion + 1e-9
