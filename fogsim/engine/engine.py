"""A task's lifecycle: decisions, transfers, its execution, the return of its result, and failures."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, cast, final

from mypy_extensions import i32, i64

from fogsim.engine.blocked_retries import BlockedRetries
from fogsim.engine.choice import DROP, HOLD, Choice, Split
from fogsim.engine.decision import Decision, DecisionContext, DecisionObserver
from fogsim.engine.prediction import get_chosen_cpu, get_power_scale
from fogsim.engine.router import get_peer_index
from fogsim.engine.state import (
    BLOCKED,
    DECIDING,
    DEFERRED,
    DEVICE,
    ENDED,
    EXECUTING,
    FOG,
    HELD,
    TRANSFERRING,
    NodeState,
    TaskState,
    Usage,
    get_execution_index,
)
from fogsim.engine.views import Node, Task, get_task_view
from fogsim.errors import PolicyError, make_policy_error
from fogsim.kernel.event_queue import INFINITY, NAN, ROUNDING_FACTOR, EventQueue
from fogsim.kernel.heap import CallbackEvent
from fogsim.records.backlog_monitor import CHANNEL_QUEUE, CPU_QUEUE, DOWNLINK_QUEUE, UPLINK_QUEUE
from fogsim.records.recorder import Recorder
from fogsim.records.schema import (
    BATTERY_EMPTY,
    DONE,
    DROPPED_BY_POLICY,
    LATE,
    LINK_DOWN,
    NEVER_FITS,
    NODE_DOWN,
    OUT_OF_RANGE,
    QUEUE_FULL,
    UNREACHABLE,
)
from fogsim.resources.activity import Activity, Resource
from fogsim.resources.cpu import Execution
from fogsim.resources.link import Transfer


@final
class PolicyHooks:
    """A policy's bound methods. Those that it does not override are None, which saves their calls."""

    def __init__(
        self, name: str, at_device: Callable[[Decision], Any], at_fog: Callable[[Decision], Any] | None,
        on_outcome: Callable[[Task], Any] | None,
    ) -> None:  # fmt: skip
        self.at_device: Final = at_device
        self.at_fog: Final = at_fog
        self.on_outcome: Final = on_outcome
        self.name = name


class Splitter:
    def split_task(self, engine: Engine, decision: Decision, split: Split) -> None:
        raise NotImplementedError


@final
class Engine(DecisionContext):
    """Moves each task from one activity to the next. It is the same for every scenario."""

    def __init__(
        self, event_queue: EventQueue, recorder: Recorder, observer: DecisionObserver | None, hooks: PolicyHooks,
        warmup: float, retry_limit: i64, retry_delay: float | None, records_usage: bool, records_executions: bool,
    ) -> None:  # fmt: skip
        """With no `retry_delay`, a retry starts at once, and waits for the end of an outage that blocks it."""
        super().__init__(event_queue, recorder, observer)
        self.hooks: Final = hooks
        self.warmup, self.records_usage = warmup, records_usage
        self.records_executions = records_executions
        self.tracks_links = False  # Whether any fog has `used_links`.
        self.splitter: Splitter | None = None
        self.changed_resources: dict[Resource, None] = {}  # Those with cancellations, until they are rescheduled.
        self.retry_limit, self.retry_delay = retry_limit, retry_delay
        self.created_count: i32 = 0
        self.unfinished_count: i64 = 0
        self.held_count: i64 = 0
        self.transfer_count: i64 = 0
        self.drain_callback: Callable[[], object] | None = None  # Called once, when no task is unfinished.
        self.blocked_retries = BlockedRetries(event_queue, self.is_blocked, self.resume_task)

    # From creation to a decision.

    def register_task(self, task: TaskState) -> None:
        task.id = self.created_count
        self.created_count += 1
        self.unfinished_count += 1
        if task.created < self.warmup:
            self.recorder.warmup_task_count += 1
        if self.records_usage:
            task.usage = Usage()
            if task.device.battery is not None:
                task.device.battery.tasks[task] = None

    def release_task(self, task: TaskState) -> None:
        """Begin an attempt at `task` on its device."""
        self._unpause_task(task)
        device = task.device
        cpu = device.cpu
        if device.runs_when_idle:
            cpu.complete_due_executions()
            if not cpu.size and not cpu.queued_count and cpu.can_grant(task, cpu.get_demand(task), 1.0):
                self.submit_task(task)
                return
        if self.router.list_reachable_fogs(device) or self.router.list_peers(device):
            self.request_decision(task, self.hooks.at_device)
        elif cpu.can_grant(task, cpu.get_demand(task), cpu.min_share):
            self.submit_task(task)
        elif device.get_neighbors():
            self.block_or_fail_attempt(task, _get_unreachable_code(device))
        else:
            self.finalize_task(task, OUT_OF_RANGE)

    def request_decision(self, task: TaskState, hook: Callable[[Decision], Any]) -> None:
        decision, here = Decision(self, task), task.node
        if (report := here.report) is not None:
            here.report = None  # A node sees its own state live.
        try:
            answer = hook(decision)
        except Exception as error:
            raise self.wrap_policy_error(error, f"on task {task.id} at {task.node.name}") from error
        if report is not None:
            here.report = report
        self.apply_choice(decision, answer)

    def settle_decision(self, decision: Decision, answer: object) -> None:
        task, execution = decision._task, decision._execution
        decision._is_open = False
        is_cancelled = task.state == ENDED and (execution is None or task.outcome >= NODE_DOWN)
        if is_cancelled or task.retry_count != decision._retry_count:
            return  # A failure or a drop has ended the attempt.
        if execution is None:
            self._unpause_task(task)
            self.apply_choice(decision, answer)
            return
        decision._check_waiting()
        if (answer.node if isinstance(answer, Choice) and answer.cpu is None else answer) is task.node.view:
            if self.observer is not None:
                self.observer.record_answer(decision, task.node)
            return
        self.cancel_task(task)
        self.reschedule_resources()
        task.execution_node, task.arrived, task.was_interrupted, decision._execution = None, NAN, False, None
        self.apply_choice(decision, answer)
        if not decision._is_open:
            decision._execution = execution  # Later predictions are stale.

    def apply_choice(self, decision: Decision, answer: object) -> None:
        task, here = decision._task, decision._node
        if isinstance(answer, Node) or (
            isinstance(answer, Choice) and isinstance(answer.node, Node) and answer.not_before < INFINITY
        ):
            node = self.apply_conditions(task, answer)
            if self.observer is not None:
                self.observer.record_answer(decision, node)
            if not self.router.is_allowed(task, here, node):
                raise self.make_invalid_choice_error(task, answer)
            self.dispatch_task(task, node)
        elif answer is HOLD:
            decision._is_open = True
            self._pause_task(task, HELD)
        elif answer is DROP:
            if self.observer is not None:
                self.observer.record_answer(decision, None)
            self.finalize_task(task, DROPPED_BY_POLICY)
        elif not isinstance(answer, Split):
            raise self.make_invalid_choice_error(task, answer)
        elif task.is_divisible and self.splitter is not None:
            self.splitter.split_task(self, decision, answer)
        else:
            cause = "it is a part already" if task.subtask_index >= 0 else f"add 'divisible: true' to app {task.app}"
            raise PolicyError(
                f"policy {self.hooks.name} returned a Split for task {task.id}, which is not divisible; {cause}"
            )

    def apply_conditions(self, task: TaskState, answer: Node | Choice) -> NodeState:
        """Set the conditions of `answer` on `task`, and return its node. Keeping a task retains the earlier ones."""
        if isinstance(answer, Node):
            if answer._state is not task.node:
                task.clear_conditions()
            return answer._state
        task.not_before, task.min_share = float(answer.not_before), min(1.0, float(answer.min_share))
        task.chosen_cpu, task.power_scale = get_chosen_cpu(task, answer), get_power_scale(task, answer)
        if task.chosen_cpu > 0:
            self.recorder.has_chosen_cpu = True
        return answer.node._state

    def dispatch_task(self, task: TaskState, node: NodeState) -> None:
        if node is task.node:
            self.submit_task(task)
        else:
            self.send_request(task, node)

    def _pause_task(self, task: TaskState, state: i64) -> None:
        task.state = state
        task.node.paused_tasks[task] = None
        self.held_count += i64(state == HELD)

    def _unpause_task(self, task: TaskState) -> None:
        if task.state != DECIDING:
            del task.node.paused_tasks[task]
            self.held_count -= i64(task.state == HELD)
            task.state, task.timer = DECIDING, None

    def _defer_task(self, task: TaskState, time: float, timer: CallbackEvent) -> None:
        self._pause_task(task, DEFERRED)
        task.timer = timer
        self.event_queue.schedule_event(time, timer)

    # Transfers.

    def send_request(self, task: TaskState, destination: NodeState) -> None:
        if task.node.tier == FOG and destination.tier == FOG:
            task.forwarders = [*task.forwarders, task.node]
        task.destination = destination
        task.reserve_inbound_cpu()
        self.forward_request(task)

    def forward_request(self, task: TaskState) -> None:
        source = task.node
        target = self.router.find_next_hop(source, task.destination, task.input)
        if target is None:
            self.block_or_fail_attempt(task, _get_unreachable_code(source) if source is task.device else LINK_DOWN)
            return
        if source is task.device:
            task.entry_fog = target
        self.start_transfer(task, target, task.input)

    def forward_result(self, task: TaskState) -> None:
        if task.node.tier == DEVICE:
            if (failure_code := self.router.get_peer_failure(task)) == DONE:
                self.start_transfer(task, task.device, task.output)
            else:
                self.retry_or_fail_task(task, failure_code)
            return
        exit_fog = self.router.select_exit_fog(task)
        if exit_fog is not task.entry_fog:
            if not self.router.is_connected(task.entry_fog, exit_fog):
                self.retry_or_fail_task(task, UNREACHABLE)
                return
            self.recorder.record_handover(task.id, task.entry_fog.index, exit_fog.index, self.event_queue.now)
            task.entry_fog = exit_fog
        target = self.router.find_result_next_hop(task, exit_fog)
        if target is not None:
            self.start_transfer(task, target, task.output)
        elif task.node is exit_fog or not exit_fog.is_up:
            self.block_or_fail_attempt(task, _get_unreachable_code(task.device))
        else:
            self.block_or_fail_attempt(task, LINK_DOWN)

    def start_transfer(self, task: TaskState, target: NodeState, size: float) -> None:
        source = task.node
        link = self.router.get_link(source, target)
        self.transfer_count += 1
        task.state, task.next_node, task.transfer_sequence = TRANSFERRING, target, self.transfer_count
        transfer = task.transfer = Transfer(
            task, link, size, get_peer_index(source, target, link), self.event_queue.now
        )
        if source.tier == DEVICE and task.destination is not task.device:
            transfer.power_scale = task.power_scale
        link.submit_activity(transfer)
        if self.tracks_links:
            fog = source if target.tier == DEVICE else target
            if fog.used_links is not None and link.last_peer != fog.index:
                link.last_peer = fog.index
                fog.used_links[link] = None
        if self.records_usage:
            if source.tier == DEVICE and target.tier == DEVICE:
                target.meter.add_peer_transfer(transfer)
            if source.battery is not None:
                source.battery.add_transfer(transfer)
            if target.battery is not None:
                target.battery.add_transfer(transfer)

    def complete_transfer(self, transfer: Activity) -> None:
        task = cast(TaskState, transfer.task)
        self._end_transfer(task, cast(Transfer, transfer))
        node = task.node = task.next_node
        if node is not task.destination:
            self._forward_message(task)
        elif node is task.device:
            self.deliver_result(task)
        else:
            task.release_inbound_cpu()
            if self.hooks.at_fog is not None and node.tier == FOG and task.subtask_index < 0:
                self.request_decision(task, self.hooks.at_fog)
            else:
                self.submit_task(task)

    def _forward_message(self, task: TaskState) -> None:
        if task.destination is task.device:
            self.forward_result(task)
        else:
            self.forward_request(task)

    def _end_transfer(self, task: TaskState, transfer: Transfer) -> None:
        """Record a transfer that has arrived or was cancelled."""
        source, target, link = task.node, task.next_node, transfer.link
        task.transfer, task.state = None, DECIDING
        queued, sent, cleared = transfer.queued, transfer.sent, transfer.cleared
        self.recorder.record_transfer(
            task.id, source.index, target.index, task.destination.index, queued, sent, cleared, transfer.received
        )
        if task.subtask_index >= 0:
            self.recorder.record_subtask_transfer(task.subtask_index)
        was_sent = sent >= 0
        wait_end = self.event_queue.now if not was_sent else cleared if link.waits_until_cleared else sent
        if wait_end > queued:
            node, queue = source.index, i64(target.index)
            if link.waits_until_cleared:
                node, queue = transfer.peer, CHANNEL_QUEUE
            elif source.tier == DEVICE:
                queue = UPLINK_QUEUE
            elif target.tier == DEVICE:
                node, queue = target.index, DOWNLINK_QUEUE
            self.recorder.backlog_monitor.record_wait(i64(node), queue, queued, wait_end)
        if self.records_usage and source.tier == DEVICE and target.tier == DEVICE:
            target.meter.remove_peer_transfer(transfer)
        if task.usage is not None and was_sent:
            energies = task.usage.add_transfer(
                source, target, link, transfer.size, cleared - sent, transfer.power_scale
            )
            source.meter.activity_energy += energies[0]
            target.meter.activity_energy += energies[1]

    # Execution.

    def submit_task(self, task: TaskState) -> None:
        """Keep `task` at the node where it is."""
        node = task.execution_node = task.node
        task.arrived = self.event_queue.now
        execution = Execution(task, node.cpu, task.get_demand_on(node), task.min_share)
        queue_time = task.arrived + node.startup_time
        queue_time = task.not_before if task.not_before > queue_time else queue_time
        if execution.runtime == INFINITY:
            self.finalize_task(task, NEVER_FITS)
        elif queue_time > task.arrived:
            task.reserve_inbound_cpu()
            self._defer_task(task, queue_time, CallbackEvent(self.submit_deferred_execution, execution))
        else:
            self._submit_execution(task, execution)

    def submit_deferred_execution(self, execution: Execution) -> None:
        task = cast(TaskState, execution.task)
        self._unpause_task(task)
        task.release_inbound_cpu()
        self._submit_execution(task, execution)

    def _submit_execution(self, task: TaskState, execution: Execution) -> None:
        outcome = execution.cpu.submit_activity(execution)
        if outcome == DONE:
            task.state, task.execution = EXECUTING, execution
            if self.records_usage and task.node.battery is not None:
                task.node.battery.add_execution(execution)
        else:
            self.finalize_task(task, i32(outcome))

    def reject_execution(self, execution: Activity) -> None:
        self.abort_task(cast(TaskState, execution.task), QUEUE_FULL)

    def suspend_execution(self, execution: Activity) -> None:
        self._record_segment(cast(TaskState, execution.task), cast(Execution, execution))

    def _record_segment(self, task: TaskState, execution: Execution) -> None:
        node, start, end = task.node, execution.resumed, execution.finished
        cycles, square_share = node.cpu.measure_segment(execution)
        if node.cpu.is_shared and end > start:
            task.cpu_granted = cycles / (end - start)
        energy = 0.0
        if task.usage is not None:
            energy = task.usage.add_execution(node, execution.cpu_demand, cycles, square_share)
            node.meter.activity_energy += energy
        if self.records_executions and (end > start or not execution.runtime):
            self.recorder.record_execution(
                task.id, task.subtask_index, node.index, start, end, cycles, execution.cpu_held, energy
            )

    def complete_execution(self, execution: Activity) -> None:
        task = cast(TaskState, execution.task)
        self._end_execution(task, cast(Execution, execution), True)
        if task.output and task.node is not task.device:
            task.destination = task.device
            self.forward_result(task)
        else:
            self.deliver_result(task)

    def _end_execution(self, task: TaskState, execution: Execution, was_running: bool) -> None:
        """Record an execution that has finished or was cancelled."""
        node, started = task.node, execution.started
        task.execution, task.state = None, DECIDING
        if has_started := started >= 0:
            task.started, task.finished, task.cpu_granted = started, execution.finished, execution.cpu_held
            if was_running and (self.records_usage or self.records_executions):
                self._record_segment(task, execution)
        wait_start = task.arrived + node.startup_time
        wait_end = started if has_started else self.event_queue.now
        if has_started and (execution.resumed > started or node.cpu.is_shared):
            # The time that suspension or sharing adds is backlog too.
            wait_end = self.event_queue.now - node.cpu.get_runtime(task, execution.cpu_demand) * ROUNDING_FACTOR
        if wait_end > wait_start and node.cpu.capacity < INFINITY:
            self.recorder.backlog_monitor.record_wait(i64(node.index), CPU_QUEUE, wait_start, wait_end)

    # The end of a task.

    def deliver_result(self, task: TaskState) -> None:
        task.completed = now = self.event_queue.now
        self.finalize_task(task, LATE if now > task.due * ROUNDING_FACTOR else DONE)

    def finalize_task(self, task: TaskState, outcome: i32) -> None:
        task.state, task.outcome = ENDED, outcome
        if (group := task.group) is not None:
            if task.subtask_index >= 0:
                group.end_subtask(task)
                return
            group.close_group()
        if (timer := task.deadline_timer) is not None:
            self.event_queue.cancel_event(timer)
            timer.task = task.deadline_timer = None
        if (usage := task.usage) is not None:
            self.recorder.record_usage(
                task.id, usage.device_energy, usage.fog_energy, usage.cloud_energy, usage.link_energy, usage.cost
            )
            if task.device.battery is not None:
                del task.device.battery.tasks[task]
        self.recorder.record_task(
            task.id, task.device.index, get_execution_index(task), i32(len(task.forwarders)), outcome,
            task.created, task.arrived, task.started, task.finished, self.event_queue.now, task.cpu_granted,
        )  # fmt: skip
        if self.hooks.on_outcome is not None:
            try:
                self.hooks.on_outcome(get_task_view(task))
            except Exception as error:
                raise self.wrap_policy_error(error, f"on the outcome of task {task.id}") from error
        task.view = None  # Breaks the reference cycle, so that the task is freed at once.
        self.unfinished_count -= 1
        if not self.unfinished_count and self.drain_callback is not None:
            callback, self.drain_callback = self.drain_callback, None
            callback()
        task.notify_completion()

    # Cancellation and retries.

    def cancel_task(self, task: TaskState) -> None:
        """Stop whatever `task` is doing. The caller then calls `reschedule_resources`."""
        task.release_inbound_cpu()
        if (transfer := task.transfer) is not None:
            transfer.link.cancel_activity(transfer)
            self.changed_resources[transfer.link] = None
            self._end_transfer(task, transfer)
        elif (execution := task.execution) is not None:
            was_running = not execution.is_waiting
            task.was_interrupted = not (was_running and execution.finished <= self.event_queue.now)
            execution.cpu.cancel_activity(execution)
            self.changed_resources[execution.cpu] = None
            self._end_execution(task, execution, was_running)
        elif task.group is not None and task.subtask_index < 0:
            for subtask in task.group.subtasks:
                if subtask.state != ENDED:
                    self.cancel_task(subtask)
        else:
            if task.timer is not None:
                self.event_queue.cancel_event(task.timer)
            self._unpause_task(task)

    def reschedule_resources(self) -> None:
        for resource in self.changed_resources:
            resource.reschedule_activities()
        self.changed_resources.clear()

    def abort_task(self, task: TaskState, outcome: i32) -> None:
        """Cancel `task`, and end it with `outcome`."""
        self.cancel_task(task)
        self.reschedule_resources()
        task.finished = NAN if task.was_interrupted else task.finished
        self.finalize_task(task, outcome)

    def retry_or_fail_task(self, task: TaskState, failure_code: i32) -> None:
        """Record the cancelled attempt at `task`, and begin another if one is left."""
        now, is_retried = self.event_queue.now, task.retry_count < self.retry_limit and task.can_retry()
        is_retried = is_retried and failure_code != BATTERY_EMPTY
        stopped = now if task.was_interrupted and task.started >= 0 else task.finished  # Also if it was suspended.
        self.recorder.record_loss(
            task.id, task.subtask_index, failure_code, is_retried, get_execution_index(task),
            now, task.arrived, task.started, stopped, task.cpu_granted,
        )  # fmt: skip
        if is_retried:
            task.begin_retry()
            self._defer_task(task, now + (self.retry_delay or 0.0), CallbackEvent(self.release_task, task))
        else:
            task.finished = NAN if task.was_interrupted else task.finished
            self.finalize_task(task, failure_code)

    def block_or_fail_attempt(self, task: TaskState, failure_code: i32) -> None:
        """Handle an attempt that has no next hop. Without `retry_delay`, a retry waits at its node for one."""
        if not task.retry_count or self.retry_delay is not None or not self.is_blocked(task):
            self.cancel_task(task)
            self.retry_or_fail_task(task, failure_code)
            return
        if task.node is task.device:  # Its decision is void, and the policy decides again.
            task.release_inbound_cpu()
            task.destination = task.device
            task.clear_conditions()
        self._pause_task(task, BLOCKED)
        self.blocked_retries.add_retry(task)

    def is_blocked(self, task: TaskState) -> bool:
        """Return whether an outage leaves `task` with no next hop. Being out of range is not an outage."""
        router, device, node = self.router, task.device, task.node
        if node is not device and task.destination is not device:
            return router.find_next_hop(node, task.destination, task.input) is None
        if not router.list_reachable_fogs(device):
            return bool(device.get_neighbors())
        if node is device:
            return False
        exit_fog = router.select_exit_fog(task)
        return router.is_connected(node, exit_fog) and router.find_result_next_hop(task, exit_fog) is None

    def resume_task(self, task: TaskState, blocked_time: float) -> None:
        if task.node is task.device:
            self.release_task(task)
            return
        self._unpause_task(task)
        self._forward_message(task)
        if task.transfer is not None:
            task.transfer.queued = blocked_time  # The wait counts as queueing for this link.

    # Errors.

    def wrap_policy_error(self, error: Exception, context: str) -> PolicyError:
        return make_policy_error(f"policy {self.hooks.name} failed {context}, at {self.event_queue.now:.9g} s", error)

    def make_invalid_choice_error(self, task: TaskState, answer: object) -> PolicyError:
        allowed = ", ".join([node.name for node in self.router.list_choices(task, task.node)])
        allowed += " (decision.cloud is None, since the scenario has no cloud)" * (self.router.cloud.view is None)
        return PolicyError(
            f"policy {self.hooks.name} returned {repr(answer)[:80]} for task {task.id} at {task.node.name}, "
            f"at {self.event_queue.now:.9g} s; return one of the nodes in decision.choices: {allowed}"
        )


def _get_unreachable_code(device: NodeState) -> i32:
    return UNREACHABLE if not device.get_neighbors() else NODE_DOWN if device.uplink.is_up else LINK_DOWN
