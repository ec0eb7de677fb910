"""Prints the values that docs/guides/edgecloudsim.md compares with EdgeCloudSim's log, for seeds 1 to 10."""

import pandas as pd

import fogsim

USAGE_PERCENTAGES = {"ar-user": 30, "health-user": 20, "compute-user": 20, "infotainment-user": 30}


def measure_run(device_count: int, seed: int) -> dict[str, float]:
    overrides = {f"devices.{name}.count": device_count * usage // 100 for name, usage in USAGE_PERCENTAGES.items()}
    run = fogsim.run("edgecloudsim", overrides=overrides, seed=seed)
    tasks = run.tasks[run.tasks["created"] >= fogsim.load_scenario("edgecloudsim").warmup]
    done = tasks[tasks["status"] == "done"]
    processing_time = done["finished"] - done["started"]
    return {
        "tasks": len(tasks),
        "rejected (%)": 100 * (tasks["reason"] == "queue-full").mean(),
        "moved (%)": 100 * (tasks["handovers"] > 0).mean(),
        "edge processing (s)": processing_time[done["tier"] == "fog"].mean(),
        "cloud processing (s)": processing_time[done["tier"] == "cloud"].mean(),
        "network (s)": (done["completed"] - done["created"] - processing_time).mean(),
    }


if __name__ == "__main__":
    for device_count in (200, 400):
        table = pd.DataFrame([measure_run(device_count, seed) for seed in range(1, 11)])
        print(f"{device_count} devices\n{table.agg(['mean', 'min', 'max']).T.round(3)}")
