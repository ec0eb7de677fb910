"""CPU seconds of the commands that read a stored run, from 5,000 tasks to 5 million."""

import tempfile
from pathlib import Path

from rows import print_header, print_row
from timing import SPEED, get_size_overrides, measure_command

TASK_COUNTS = 5_000, 5_000_000


def measure_commands(task_count, directory):
    duration = round(get_size_overrides(100, 10, task_count)["duration"])
    commands = {
        "`fogsim run`": ("run", SPEED, "--set", f"duration={duration} s", "--out", directory),
        "`fogsim trace --task`": ("trace", directory, "--task", task_count // 2),
        "`fogsim trace`, 10 s of events": (
            "trace",
            directory,
            f"--from={duration // 2}s",
            f"--to={duration // 2 + 10}s",
        ),
        "`fogsim trace --slowest 10`": ("trace", directory, "--slowest", 10),
        "`fogsim report`": ("report", directory),
    }
    return {name: measure_command(*arguments).seconds for name, arguments in commands.items()}


def main():
    with tempfile.TemporaryDirectory() as directory:
        small, large = (measure_commands(count, Path(directory) / str(count)) for count in TASK_COUNTS)
    print_header("Command", *(f"{count:,} tasks" for count in TASK_COUNTS), "Ratio")
    for name in small:
        print_row(name, f"{small[name]:.2f}", f"{large[name]:.2f}", f"{large[name] / small[name]:.2f}")


if __name__ == "__main__":
    main()
