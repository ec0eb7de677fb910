"""Measures a sweep's gain from a second worker, its overhead a run and its memory. Needs 2 idle cores."""

import logging
import tempfile
import time
import tracemalloc

import fogsim
from fogsim.experiment.sweep.plan import plan_sweep
from fogsim.experiment.sweep.runner import run_plan

TINY = {
    "duration": "5 s",
    "fogs": {"count": 1, "cpus": 4, "cpu_speed": "1 GHz"},
    "devices": {"count": 1},
    "apps": {"arrivals": {"poisson": "1/s"}, "runtime": "1 s"},
}


def measure_time(action, clock=time.perf_counter):
    start = clock()
    action()
    return clock() - start


def measure_speedup(runs=20):
    """By the wall clock, with the workers' start-up. One worker is this process, which has none."""
    fogsim.run("hfco", overrides={"duration": 100})
    second = 1000 / measure_time(lambda: fogsim.run("hfco", overrides={"duration": 1000}))
    overrides = {"duration": round(1.5 * second)}
    one, two = (measure_time(lambda n=n: fogsim.sweep("hfco", overrides=overrides, seeds=runs, jobs=n)) for n in (1, 2))
    return f"2 workers against 1, on {runs} runs of {one / runs:.1f} s", f"{one / two:.2f}x"


def measure_overhead(runs=2000, plain=300):
    """CPU time beyond that of `fogsim.run` in a loop, with planning, storage, tables, figures and the report."""
    alone = measure_time(lambda: [fogsim.run(TINY, seed=seed) for seed in range(plain)], time.process_time) / plain
    with tempfile.TemporaryDirectory() as out:
        vary = {"fogs.count": range(1, 3), "policy": ["nearest", "random"]}
        swept = (
            measure_time(lambda: fogsim.sweep(TINY, vary=vary, seeds=runs // 4, jobs=1, out=out), time.process_time)
            / runs
        )
    parent = measure_time(lambda: run_plan(plan_sweep(TINY, seeds=plain), jobs=2), time.process_time) / plain
    return [
        (f"Overhead a run, on {runs:,} runs of {1000 * alone:.0f} ms", f"{1000 * (swept - alone):.1f} ms"),
        ("The parent's work a run, with 2 workers", f"{1000 * parent:.1f} ms"),
    ]


def measure_peak_memory(duration):
    with tempfile.TemporaryDirectory() as out:
        settings = {"policy": "fsync", "overrides": {"duration": duration}, "metrics": ["tasks"]}
        tracemalloc.start()
        fogsim.sweep("hfco", seeds=4, jobs=2, keep_traces=True, out=out, **settings)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


def main():
    logging.getLogger("fogsim").setLevel(logging.ERROR)
    rows = [measure_speedup(), *measure_overhead()]
    rows.append(
        (
            "The parent's peak memory with 100x larger traces",
            f"{measure_peak_memory(7200) / measure_peak_memory(72):.2f}x",
        )
    )
    print("| Sweeps | Measured |\n|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
