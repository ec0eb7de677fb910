"""The cases of `queueing.py` for sharing, preemption, deadline drops and stale reports."""

import math
from bisect import bisect

import numpy as np
from queueing_cases import EXPONENTIAL, Check, make_metric_reader, make_one_fog_scenario
from scipy import integrate, stats

import fogsim

SRPT = {"discipline": "shortest-first", "preemptive": True}


def make_priority_reader(priority):
    def measure_response(tasks, seed):
        queue = {"discipline": "priority", "preemptive": True}
        scenario = make_one_fog_scenario(tasks, 0.7, {"uniform": [0, 2]}, queue=queue, priority={"choice": [0, 1]})
        table = fogsim.run(scenario, seed=seed).tasks
        table = table.query(f"priority == {priority} and created >= {scenario['warmup']}")
        return (table["completed"] - table["created"]).mean()

    return measure_response


def compute_priority_response(higher_load, load, second_moment):
    """Preemptive resume with a mean service time of 1. `load` includes `higher_load`, that of the classes ahead."""
    return (1 + load * second_moment / (2 * (1 - load))) / (1 - higher_load)


def compute_srpt_response(rate, distribution):
    """Schrage and Miller (Operations Research, 1966): the mean response time of M/G/1 under SRPT."""
    sizes = np.linspace(0, distribution.isf(1e-12), 200_001)
    density = distribution.pdf(sizes)

    def integrate_up_to_size(values):
        return integrate.cumulative_trapezoid(values, sizes, initial=0)

    load = rate * integrate_up_to_size(sizes * density)
    second_moment = integrate_up_to_size(sizes**2 * density) + sizes**2 * distribution.sf(sizes)
    response = rate * second_moment / (2 * (1 - load) ** 2) + integrate_up_to_size(1 / (1 - load))
    return integrate.trapezoid(response * density, sizes)


def compute_reneging_share(rate, servers, drop_rate):
    """M/M/c in which each task present, waiting or running, is dropped at `drop_rate`: a birth-death process."""
    counts = np.arange(200)
    weights = np.cumprod([1.0, *(rate / (np.minimum(counts[1:], servers) + counts[1:] * drop_rate))])
    return drop_rate * (counts * weights).sum() / weights.sum() / rate


def compute_fixed_deadline_share(load, deadline):
    """Barrer (Operations Research, 1957): the share lost by M/M/1 with a fixed limit on the response time."""
    factor = math.exp((load - 1) * deadline)
    return (1 - load) * factor / (1 - load * factor)


class ShortestOfSample(fogsim.Policy):
    """Selects the fog with the fewest tasks among `sample_size` random ones. The sample's order breaks ties."""

    def __init__(self, sample_size):
        self.sample_size = sample_size

    def at_device(self, decision):
        fogs = decision.fogs
        sample = [fogs[index] for index in self.rng.permutation(len(fogs))[: self.sample_size].tolist()]
        return min(sample, key=lambda fog: fog.running + fog.queued)


def make_balancing_reader(fog_count, load, sample_size, period=None):
    def measure_response(tasks, seed):
        scenario = make_one_fog_scenario(tasks, load * fog_count, EXPONENTIAL, fogs={"count": fog_count})
        scenario["devices"]["nearby"] = fog_count
        scenario |= {"warmup": 0.2 * scenario["duration"], "monitoring": period and {"period": period}}
        return fogsim.run(scenario, seed=seed, policy=ShortestOfSample(sample_size)).metrics["response_mean"]

    return measure_response


def compute_two_choices_response(load):
    """Mitzenmacher (IEEE TPDS, 2001): the limit for many queues, in which load^(2^i - 1) hold at least i tasks."""
    return sum(load ** (2**count - 2) for count in range(1, 20))


def make_balancing_recursion(fog_count, load, sample_size, period):
    """Return the same measure from Lindley's recursion, which shares no code with fogsim."""

    def compute_response(tasks, seed):
        rng, tasks = np.random.default_rng(seed), 2 * tasks  # A reference gets half of the tasks.
        arrivals = rng.exponential(1 / (load * fog_count), tasks).cumsum()
        finishes, responses, report_time = [[0.0] for _ in range(fog_count)], [], -1
        for arrival, runtime in zip(arrivals.tolist(), rng.exponential(1, tasks).tolist(), strict=True):
            if (time := arrival // period * period) > report_time:
                report_time, counts = time, [len(queue) - bisect(queue, time) for queue in finishes]
            queue = finishes[min(rng.permutation(fog_count)[:sample_size].tolist(), key=counts.__getitem__)]
            queue.append(max(arrival, queue[-1]) + runtime)
            responses.append(queue[-1] - arrival)
        return np.mean(responses[tasks // 5 :])

    return compute_response


SERVICE_TIMES = {"constant": 1, "exponential": EXPONENTIAL, "lognormal": {"lognormal": {"mean": 1, "std": 2}}}
SCHEDULING_CHECKS = [
    *(
        Check(
            f"M/G/1 processor sharing at load 0.7, {name}: mean response, s",
            make_metric_reader("response_mean", 0.7, runtime, fogs={"sharing": "fair"}),
            1 / (1 - 0.7),
        )
        for name, runtime in SERVICE_TIMES.items()
    ),
    Check(
        "M/G/1 preemptive resume, uniform: urgent response, s",
        make_priority_reader(0),
        compute_priority_response(0, 0.35, 4 / 3),
    ),
    Check("The same: other response, s", make_priority_reader(1), compute_priority_response(0.35, 0.7, 4 / 3)),
    Check(
        "M/M/1 SRPT at load 0.7 (Schrage and Miller): mean response, s",
        make_metric_reader("response_mean", 0.7, EXPONENTIAL, queue=SRPT),
        compute_srpt_response(0.7, stats.expon()),
    ),
    Check(
        "M/M/2 at load 1.2, exponential deadlines of 4 s: share dropped",
        make_metric_reader("blocking", 2.4, EXPONENTIAL, 2, deadline={"exponential": 4}, on_deadline="drop"),
        compute_reneging_share(2.4, 2, 1 / 4),
    ),
    Check(
        "M/M/1 at load 0.9, deadlines of 3 s (Barrer): share dropped",
        make_metric_reader("blocking", 0.9, EXPONENTIAL, deadline=3, on_deadline="drop"),
        compute_fixed_deadline_share(0.9, 3),
    ),
    Check(
        "Shorter of 2 among 100 queues at load 0.7, against the limit: mean response, s",
        make_balancing_reader(100, 0.7, 2),
        compute_two_choices_response(0.7),
    ),
    *(
        Check(
            f"{name} queues at load 0.7, reports every {period} s, against a recursion: mean response, s",
            make_balancing_reader(10, 0.7, sample_size, period),
            make_balancing_recursion(10, 0.7, sample_size, period),
        )
        for name, sample_size, period in [
            ("Shortest of 10", 10, 0.5),
            ("Shortest of 10", 10, 10),
            ("Shorter of 2 among 10", 2, 10),
        ]
    ),
]
