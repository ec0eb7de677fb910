"""Takes fogs and links down and up, and cancels the tasks that depend on them."""

from typing import cast

from mypy_extensions import i32

from fogsim.engine.engine import Engine
from fogsim.engine.state import ENDED, NodeState, TaskState
from fogsim.records.schema import LINK_DOWN, NODE_DOWN
from fogsim.resources.activity import Activity
from fogsim.resources.link import Transfer


def set_fog_state(engine: Engine, fog: NodeState, is_up: bool) -> None:
    """A fog that goes down loses the tasks there, those on a link to it, and the messages that have not left it."""
    fog.is_up = is_up
    for other in fog.links:
        engine.router.update_routes(fog, other)
        engine.router.update_routes(other, fog)
    _count_change(engine, is_up, None)
    if is_up:
        return
    assert fog.used_links is not None
    activities: list[Activity] = [*fog.cpu.list_waiting(), *fog.cpu.list_activities()]
    for link in [*fog.links.values(), *fog.used_links]:
        link.last_peer = -1
        for activity in link.list_activities():
            task = cast(TaskState, activity.task)
            has_left = cast(Transfer, activity).cleared <= engine.event_queue.now
            if task.next_node is fog or (task.node is fog and not has_left):
                activities.append(activity)
    fog.used_links.clear()
    fail_tasks(engine, [*fog.paused_tasks, *list_tasks(activities)], NODE_DOWN)


def set_link_state(engine: Engine, node: NodeState, other: NodeState | None, is_up: bool) -> None:
    """Switch both directions of the wired link between two nodes or, with no `other`, of a device's access link."""
    links = [node.uplink, node.downlink] if other is None else [node.links[other], other.links[node]]
    for link in links:
        link.is_up = is_up
    if other is not None:
        engine.router.update_routes(node, other)
        engine.router.update_routes(other, node)
    _count_change(engine, is_up, node if other is None else None)
    if not is_up:
        fail_tasks(engine, list_tasks([*links[0].list_activities(), *links[1].list_activities()]), LINK_DOWN)


def _count_change(engine: Engine, is_up: bool, device: NodeState | None) -> None:
    engine.router.down_count += -1 if is_up else 1
    engine.blocked_retries.schedule_check(device)


def list_tasks(activities: list[Activity]) -> list[TaskState]:
    return [cast(TaskState, activity.task) for activity in activities]


def fail_tasks(engine: Engine, tasks: list[TaskState], failure_code: i32) -> None:
    for task in tasks:
        engine.cancel_task(task)
    engine.reschedule_resources()
    for task in sorted(tasks, key=lambda task: task.transfer_sequence):
        if task.state != ENDED:  # The failure of a subtask ends the others.
            engine.retry_or_fail_task(task, failure_code)
