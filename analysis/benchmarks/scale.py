"""How time and memory grow with the size of a run.

python analysis/benchmarks/scale.py [memory] [devices] [growth] [overload] [cell]
"""

import statistics
import sys
import tempfile

from rows import print_header, print_row
from timing import SPEED, get_size_overrides, measure_command, measure_cpu_time, measure_task_rate, run_scenario

from fogsim.policies.fog import BUILT_IN
from fogsim.scenario.sections.nodes import DISCIPLINES

# Each second, 100 more tasks wait. The cloud's start-up is so long that waiting still wins.
OVERLOAD = {
    "fogs": {"count": 1, "cpus": 10, "cpu_speed": "1 GHz"},
    "cloud": {"startup": "1e6 s"},
    "devices": {"count": 100},
    "apps": {
        "arrivals": {"poisson": "1.1/s"},
        "runtime": {"exponential": "1 s"},
        "deadline": {"uniform": ["1 s", "1000 s"]},
        "priority": {"choice": [1, 2, 3]},
    },
}
BASE = {"duration": 100, "fogs": {"count": 10, "cpus": 100, "cpu_speed": 1e9}, "devices": {"count": 10}}
APP = {"arrivals": {"poisson": 0.1}, "runtime": 0.1}


def make_many_apps(count):
    return BASE | {"apps": [{"name": f"app{index}"} | APP for index in range(count)]}


def make_many_groups(count):
    groups = [{"name": f"group{index}", "count": 10, "apps": f"app{index}"} for index in range(count)]
    return make_many_apps(count) | {"devices": groups}


def make_fair_link_outage(task_count):
    access = {"bandwidth": 1e3, "sharing": "fair", "failures": {"outages": [{"at": 99, "lasts": 5}]}}
    apps = APP | {"arrivals": {"poisson": task_count / 100}, "input": 1e6}
    return BASE | {"devices": {"count": 1}, "apps": apps, "links": {"access": access}}


def make_moving_devices(fog_count):
    devices = {"count": 10 * fog_count, "mobility": {"speed": 15}}
    apps = APP | {"runtime": 5, "output": 1e4}
    side = 100 * fog_count**0.5  # The same density of fogs, so that a result takes as many hops.
    return BASE | {
        "area": {"width": side, "height": side},
        "fogs": BASE["fogs"] | {"count": fog_count},
        "devices": devices,
        "apps": apps,
    }


def make_shared_cpu(task_count):
    """All tasks share the CPU at once, and each arrives and finishes at a time of its own."""
    apps = {"arrivals": {"poisson": task_count / 1000}, "runtime": {"uniform": [100, 200]}}
    return BASE | {"fogs": {"count": 1, "cpu_speed": 1e9, "sharing": "fair"}, "apps": apps}


def print_memory_table():
    """Measure whole commands, from the start of the process to the stored run."""
    print_header("`fogsim run speed.yaml`", "CPU seconds", "Peak memory, GB")
    for device_count, fog_count, task_count, *options in (
        (100, 10, 10**6),
        (100_000, 1000, 10**6),
        (100, 10, 10**7),
        (100, 10, 10**7, "--no-trace"),
    ):
        size = get_size_overrides(device_count, fog_count, task_count)
        settings = [f"--set={key}={value}{'s' * (key == 'duration')}" for key, value in size.items()]
        with tempfile.TemporaryDirectory() as directory:
            cpu_time, memory = measure_command("run", SPEED, *settings, *options, "--out", directory)
        name = f"{task_count:,} tasks, {device_count:,} devices" + "".join(f", `{option}`" for option in options)
        print_row(name, f"{cpu_time:.1f}", f"{memory:.2f}")


def print_cell_time():
    with tempfile.TemporaryDirectory() as directory:
        cpu_time, memory = measure_command("run", "col", "--set=cells.users=100", "--out", directory)
    print(f"\n`col` with 100 users takes {cpu_time:.0f} CPU seconds and {memory:.1f} GB.")


def print_device_table():
    cases = {
        "100 devices, 10 fogs": get_size_overrides(100, 10, 10**6),
        "100,000 devices, 1,000 fogs, at the same load": get_size_overrides(100_000, 1000, 10**7)
        | {"apps.arrivals.poisson": 0.012},
        "The same at 10 times the load": get_size_overrides(100_000, 1000, 10**6),
    }
    rounds = [[1e6 / measure_task_rate(run_scenario, SPEED, size) for size in cases.values()] for _ in range(3)]
    times = [statistics.median(case_times) for case_times in zip(*rounds, strict=True)]
    print_header("`fogsim.run`, a million tasks", "Microseconds a task", "Ratio")
    for name, time in zip(cases, times, strict=True):
        print_row(name, f"{time:.2f}", f"{time / times[0]:.1f}")


def print_growth_table():
    print_header("Ten times as many", "CPU seconds", "Ratio")
    for name, make_scenario, count in (
        ("Apps", make_many_apps, 100),
        ("Device groups with an app each", make_many_groups, 100),
        ("Tasks on a fair link that fails", make_fair_link_outage, 2000),
        ("Tasks that share one CPU", make_shared_cpu, 10_000),
        ("Fogs and moving devices, with results", make_moving_devices, 100),
    ):
        small, large = (measure_cpu_time(run_scenario, make_scenario(size)) for size in (count, 10 * count))
        print_row(f"{name}, from {count:,}", f"{small:.2f} to {large:.2f}", f"{large / small:.1f}")


def print_overload_table():
    """Measure 10 times the duration, which ends with 100,000 tasks waiting unless the policy sheds them."""
    print_header("Policy", *(f"`{name}`" for name in DISCIPLINES))
    for policy in (name for name in BUILT_IN if name != "exact"):  # `exact` takes at most 100 tasks.
        cells = []
        for discipline in DISCIPLINES:
            overrides = ({"duration": duration, "fogs.queue.discipline": discipline} for duration in (100, 1000))
            short, long = (measure_task_rate(run_scenario, OVERLOAD, each, policy=policy) for each in overrides)
            cells.append(f"{10 * short / long:.1f}x")
        print_row(f"`{policy}`", *cells)


def main():
    run_scenario("hfco", {"duration": 10})  # Loads the libraries.
    tables = {
        "memory": print_memory_table,
        "devices": print_device_table,
        "growth": print_growth_table,
        "overload": print_overload_table,
        "cell": print_cell_time,
    }
    for name in sys.argv[1:] or tables:
        tables[name]()


if __name__ == "__main__":
    main()
