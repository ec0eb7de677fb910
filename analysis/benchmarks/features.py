"""CPU seconds of each feature, on a scenario that nothing was tuned to, at two sizes."""

import tempfile
from pathlib import Path

from rows import print_header, print_row
from timing import measure_command, measure_cpu_time

import fogsim

SCENARIO, DURATIONS = "vehicular", (600, 6000)


def measure_features(directory, duration):
    overrides, stored = {"duration": duration}, directory / "run"
    run = fogsim.run(SCENARIO, overrides=overrides)

    def measure_loaded(use):
        return measure_cpu_time(lambda: use(fogsim.load(stored)))

    def measure_cli(*arguments):
        return measure_command(*arguments).seconds

    setting = f"--set=duration={duration}s"
    return len(run.tasks), {
        "`fogsim.run`": measure_cpu_time(fogsim.run, SCENARIO, overrides=overrides),
        "The same, recording decisions": measure_cpu_time(
            fogsim.run, SCENARIO, overrides=overrides, record_decisions=True
        ),
        "`run.save`": measure_cpu_time(run.save, stored),
        "`run.events`": measure_loaded(lambda run: run.events),
        "`run.breakdown`": measure_loaded(lambda run: run.breakdown),
        "The three series": measure_loaded(lambda run: (run.fog_series(), run.link_series(), run.task_series())),
        "`run.metrics_by('device')`": measure_loaded(lambda run: run.metrics_by("device")),
        "`fogsim check`": measure_cli("check", SCENARIO, setting),
        "`fogsim run`": measure_cli("run", SCENARIO, setting, "--overwrite", "--out", directory / "again"),
        "`fogsim train`, 2 episodes": measure_cli(
            "train",
            SCENARIO,
            setting,
            "--policy=hfco",
            "--episodes=2",
            "--overwrite",
            "--out",
            directory / "policy.npz",
        ),
        **{
            f"`fogsim trace --export`, {kind}": measure_cli(
                "trace", stored, "--overwrite", "--export", directory / f"events.{suffix}"
            )
            for kind, suffix in (("CSV", "csv"), ("Parquet", "parquet"), ("Perfetto", "json"))
        },
        "`fogsim report`": measure_cli("report", stored),
    }


def main():
    measured = []
    for duration in (30, *DURATIONS):  # The first loads the libraries.
        with tempfile.TemporaryDirectory() as directory:
            measured.append(measure_features(Path(directory), duration))
    (small_count, small), (large_count, large) = measured[1:]
    print_header("Feature", f"{small_count:,} tasks", f"{large_count:,} tasks")
    for name in small:
        print_row(name, f"{small[name]:.2f}", f"{large[name]:.2f}")


if __name__ == "__main__":
    main()
