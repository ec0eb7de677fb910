"""Prints fogsim's queues beside queueing theory and Ciw. Usage: python analysis/queueing.py"""

import math

import numpy as np
from queueing_cases import EXPONENTIAL, Check, make_metric_reader, make_one_fog_scenario
from queueing_scheduling import SCHEDULING_CHECKS
from scipy import stats

import fogsim


def compute_mmck_probabilities(rate, servers, capacity):
    """The probabilities of 0 to `capacity` tasks in an M/M/c/K system with a service rate of 1."""
    weights = np.cumprod([1.0] + [rate / min(n, servers) for n in range(1, capacity + 1)])
    return weights / weights.sum()


def compute_mmck_wait(rate, servers, capacity):
    probabilities = compute_mmck_probabilities(rate, servers, capacity)
    return (probabilities * np.maximum(np.arange(capacity + 1) - servers, 0)).sum() / (rate * (1 - probabilities[-1]))


def compute_mg1_wait(rate, mean, variance):
    return rate * (variance + mean**2) / (2 * (1 - rate * mean))


def measure_urgent_wait(tasks, seed):
    scenario = make_one_fog_scenario(
        tasks, 0.7, {"exponential": 1}, queue={"discipline": "priority"}, priority={"choice": [0, 1]}
    )
    table = fogsim.run(scenario, seed=seed).tasks.query(f"priority == 0 and created >= {scenario['warmup']}")
    return (table["started"] - table["arrived"]).mean()


def measure_tasks_in_system(tasks, seed):
    """Counted by a SimPy process at Poisson times, not from the task table."""
    scenario = make_one_fog_scenario(tasks, 3, {"exponential": 1}, cpus=4)
    simulation, counts = fogsim.Simulation(scenario, seed=seed), []

    def count_tasks(env, fog, rng):
        yield env.timeout(scenario["warmup"])
        while env.now < scenario["duration"]:
            counts.append(fog.running + fog.queued)
            yield env.timeout(rng.exponential(2))

    simulation.env.process(count_tasks(simulation.env, simulation.world.fogs[0], np.random.default_rng(seed)))
    simulation.run()
    return np.mean(counts)


def measure_tandem_response(tasks, seed):
    """Four uplinks feed a fog with two cores and room for three more; results queue on the downlinks."""
    sizes = {"input": {"uniform": [0.5e6, 2.5e6]}, "output": {"exponential": 1e6}}
    scenario = make_one_fog_scenario(
        tasks, 1.6, {"lognormal": {"mean": 1, "std": 0.8}}, cpus=2, queue={"limit": 3}, **sizes
    )
    return fogsim.run(scenario, seed=seed).metrics["response_mean"]


def measure_tandem_response_in_ciw(tasks, seed):
    import ciw

    sigma = math.sqrt(math.log(1 + 0.8**2))
    services = [*[ciw.dists.Uniform(0.5, 2.5)] * 4, ciw.dists.Lognormal(-(sigma**2) / 2, sigma)]
    services += [ciw.dists.Exponential(1)] * 4

    class Path(ciw.routing.NodeRouting):
        """Uplinks are nodes 1 to 4, the fog is 5, and the downlinks are 6 to 9."""

        def next_node(self, task):
            nodes, number = self.simulation.nodes, self.node.id_number
            if number < 5:
                task.uplink = number
                return nodes[5] if nodes[5].number_of_individuals < 2 + 3 else nodes[-1]
            return nodes[5 + task.uplink] if number == 5 else nodes[-1]

    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(0.4)] * 4 + [None] * 5,
        service_distributions=services,
        number_of_servers=[1] * 4 + [2] + [1] * 4,
        routing=ciw.routing.NetworkRouting([Path() for _ in range(9)]),
    )
    ciw.seed(seed)
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(tasks / 1.6)
    visits = [task.data_records for task in simulation.nodes[-1].all_individuals]
    done = [steps for steps in visits if len(steps) == 3 and steps[0].arrival_date >= 0.05 * tasks / 1.6]
    return np.mean([steps[-1].exit_date - steps[0].arrival_date for steps in done])


CHECKS = [
    Check("M/M/1 at load 0.7: mean wait, s", make_metric_reader("wait_mean", 0.7, EXPONENTIAL), 0.7 / 0.3),
    Check(
        "M/M/1: 95th percentile of response, s",
        make_metric_reader("response_p95", 0.7, EXPONENTIAL),
        math.log(20) / 0.3,
    ),
    Check(
        "M/M/4 at load 0.75: mean wait, s",
        make_metric_reader("wait_mean", 3, EXPONENTIAL, 4),
        compute_mmck_wait(3, 4, 400),
    ),
    Check("M/M/4: utilization", make_metric_reader("utilization", 3, EXPONENTIAL, 4), 0.75),
    Check("M/M/4: mean tasks present (Little's law)", measure_tasks_in_system, 3 * (1 + compute_mmck_wait(3, 4, 400))),
    Check(
        "M/M/3/8 at load 1.1: blocking",
        make_metric_reader("blocking", 3.3, EXPONENTIAL, 3, {"limit": 5}),
        compute_mmck_probabilities(3.3, 3, 8)[-1],
    ),
    Check(
        "M/M/3/8: mean wait, s",
        make_metric_reader("wait_mean", 3.3, EXPONENTIAL, 3, {"limit": 5}),
        compute_mmck_wait(3.3, 3, 8),
    ),
    Check(
        "M/G/5/5 (Erlang B): blocking",
        make_metric_reader("blocking", 4, {"uniform": [0, 2]}, 5, {"limit": 0}),
        compute_mmck_probabilities(4, 5, 5)[-1],
    ),
    Check("M/D/1: mean wait, s", make_metric_reader("wait_mean", 0.7, 1), compute_mg1_wait(0.7, 1, 0)),
    Check(
        "M/G/1, lognormal: mean wait, s",
        make_metric_reader("wait_mean", 0.6, {"lognormal": {"mean": 1, "std": 1.2}}),
        compute_mg1_wait(0.6, 1, 1.2**2),
    ),
    Check("M/M/1, two priorities (Cobham): urgent wait, s", measure_urgent_wait, 0.7 / (1 - 0.35)),
    Check(
        "Uplink as M/G/1: mean delay, s",
        make_metric_reader("delay_mean", 2.4, 0, input={"uniform": [0, 2e6]}),
        1 + compute_mg1_wait(0.6, 1, 1 / 3),
    ),
    Check(
        "Uplinks, M/G/2/5 fog, downlinks, against Ciw: mean response, s",
        measure_tandem_response,
        measure_tandem_response_in_ciw,
    ),
]


def compare_with_expected(check, tasks, seeds, confidence=0.95):
    """Return the expected and the measured mean, and the half-width of the interval of their difference."""
    measured = np.array([check.measure(tasks, seed) for seed in range(seeds)])
    expected = np.array(
        [check.expected(tasks // 2, seed) if callable(check.expected) else check.expected for seed in range(seeds)]
    )
    return (
        expected.mean(),
        measured.mean(),
        stats.sem(measured - expected) * stats.t.ppf((1 + confidence) / 2, seeds - 1),
    )


def main():
    print("| Case | Expected | fogsim | 95% interval |\n|---|---|---|---|")
    for check in [*CHECKS, *SCHEDULING_CHECKS]:
        expected, measured, error = compare_with_expected(check, tasks=50_000, seeds=20)
        print(f"| {check.name} | {expected:.4g} | {measured:.4g} | ±{error:.2g} |", flush=True)


if __name__ == "__main__":
    main()
