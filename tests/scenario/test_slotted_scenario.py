"""slotted.yaml against a model that steps through the slots and shares no code with the engine."""

from collections import defaultdict, deque

import numpy as np
import pytest

import fogsim

LOCAL, FOG_COUNT, DEADLINE_SLOTS = 5, 5, 10
# Per slot of 100 ms.
DEVICE_CYCLES, FOG_CYCLES, UPLINK_BITS = 2.5e8, 41.8e8, 1.4e6
TARGETS = np.random.default_rng(1).integers(FOG_COUNT + 1, size=5000)  # By task id.


def simulate_slots(tasks, targets):
    """Return the boundary at which each task completes, or NaN if it is dropped. A target is a fog's index or LOCAL."""
    created, completed = np.rint(tasks.created.to_numpy() * 10), np.full(len(tasks), np.nan)
    devices, bits = tasks.device.tolist(), tasks.input.tolist()
    cycles = [297 * size for size in bits]
    queues = defaultdict(deque)  # By the resource and the device.
    for slot in range(int(created.max()) + DEADLINE_SLOTS):
        for queue in queues.values():
            while queue and created[queue[0]] + DEADLINE_SLOTS <= slot:
                queue.popleft()
        for task in np.flatnonzero(created == slot):
            queues[LOCAL if targets[task] == LOCAL else "uplink", devices[task]].append(task)
        active_queues = [(resource, queue) for (resource, _), queue in queues.items() if queue]
        resources = [resource for resource, _ in active_queues]
        for resource, queue in active_queues:
            task = queue[0]
            if resource == "uplink":
                bits[task] -= UPLINK_BITS
                if bits[task] <= 0:
                    queues[targets[task], devices[task]].append(queue.popleft())
            else:
                cycles[task] -= DEVICE_CYCLES if resource == LOCAL else FOG_CYCLES / resources.count(resource)
                if cycles[task] <= 0:
                    completed[queue.popleft()] = slot + 1
    return completed


class FixedTargetPolicy(fogsim.Policy):
    def at_device(self, decision):
        target = TARGETS[decision.task.id]
        return decision.here if target == LOCAL else next(fog for fog in decision.fogs if fog.name == f"fog-{target}")


@pytest.mark.parametrize(("device_count", "duration"), [(50, 10), (150, 4)])
def test_completions_match_slot_model(device_count, duration):
    overrides = {"devices.count": device_count, "duration": duration}
    tasks = fogsim.run("slotted", policy=FixedTargetPolicy(), overrides=overrides).tasks
    expected = simulate_slots(tasks, TARGETS)
    assert 0.02 < np.isnan(expected).mean() < 0.8
    np.testing.assert_array_equal(tasks.completed, expected / 10)
    assert set(tasks.reason[np.isnan(expected)]) == {"deadline"}
