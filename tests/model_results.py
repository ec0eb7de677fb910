"""Scenarios with segments and subtasks whose timelines are calculated by hand."""

from small import make_single_task_apps, make_small_scenario

import fogsim


class HalvingPolicy(fogsim.Policy):
    def at_device(self, decision):
        return fogsim.Split({decision.here: 0.25, decision.fogs[0]: 0.75})


def make_split_scenario(times=(0,), app=None, **sections):
    """The local part takes 1 s. The other is sent for 1.5 s, runs for 3 s and returns in 0.75 s."""
    work = {"cycles": 4e9, "input": 2e6, "output": 1e6, "divisible": True} | (app or {})
    devices = {"cpus": 1, "cpu_speed": 1e9}
    return make_small_scenario(times, devices=devices, app=work, **sections)


def make_preemption_scenario(**first_task):
    """Task 0 runs from 0 to 1 and from 3 to 6, and task 1 between."""
    apps = make_single_task_apps((0, {"runtime": 4} | first_task), (1, {"runtime": 2}))
    return make_small_scenario(fogs={"queue": {"discipline": "shortest-first", "preemptive": True}}, apps=apps)


def get_rows(table, *columns):
    return [tuple(row) for row in table[list(columns)].values.tolist()]
