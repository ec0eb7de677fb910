"""`world.reconsider` on a device's queue."""

import pytest
from small import TIME_COLUMNS, make_small_scenario

import fogsim


class QueueMover(fogsim.Policy):
    """Keeps every task on its device, and at 0.5 s settles the task `task_id` with `select_node(decision)`."""

    def __init__(self, task_id, select_node):
        self.task_id, self.select_node, self.tasks = task_id, select_node, []

    def setup(self, world):
        world.env.process(self.move_task(world))

    def at_device(self, decision):
        self.tasks.append(decision.task)
        return decision.here

    def move_task(self, world):
        yield world.env.timeout(0.5)
        decision = world.reconsider(self.tasks[self.task_id])
        decision.settle(self.select_node(decision))


def run_with_move(task_id, select_node):
    document = make_small_scenario([0, 0, 0], devices={"cpu_speed": 1e9}, app={"input": 1e6, "output": 5e5})
    return fogsim.run(document, policy=QueueMover(task_id, select_node)).tasks


def test_moved_task_is_uploaded_and_frees_its_queue_position():
    tasks = run_with_move(1, lambda decision: decision.fogs[0])
    assert tasks["node"].tolist() == ["device-0", "fog-0", "device-0"]
    assert tasks[TIME_COLUMNS].to_numpy().tolist() == [[0, 0, 0, 1, 1], [0, 1.5, 1.5, 2.5, 3], [0, 0, 1, 2, 2]]
    assert tasks["forwards"].tolist() == [0, 0, 0]


def test_task_moves_to_the_cloud_through_the_nearest_fog():
    tasks = run_with_move(2, lambda decision: decision.cloud)
    assert tasks[TIME_COLUMNS].iloc[2].tolist() == [0, 2.5, 2.5, 3.5, 4.5]


def test_kept_task_retains_its_queue_position():
    predictions = []

    def keep_task(decision):
        predictions.extend(decision.predicted_completion(node) for node in (decision.here, decision.fogs[0]))
        return decision.here

    assert run_with_move(1, keep_task)["started"].tolist() == [0, 1, 2]
    assert predictions == [2, 3]


def test_running_task_cannot_be_reconsidered():
    with pytest.raises(fogsim.PolicyError, match="task 0 does not wait"):
        run_with_move(0, lambda decision: decision.fogs[0])
