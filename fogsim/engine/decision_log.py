"""The optional record of what a policy had to choose from."""

from typing import Any, Final, cast, final

from librt.strings import BytesWriter, write_f64_le, write_i32_le
from mypy_extensions import i32, i64

from fogsim.engine.decision import Decision, DecisionObserver, Scores
from fogsim.engine.router import Router, get_peer_index
from fogsim.engine.state import NodeState
from fogsim.engine.views import Node
from fogsim.kernel.event_queue import NAN
from fogsim.records.recorder import take_records
from fogsim.records.schema import CANDIDATE, DECISION, SCORE

_BATCH_BYTES: Final = 1 << 18  # The writer stays in the cache, and the records are copied once.


def _get_backlog(decision: Decision, destination: NodeState) -> float:
    """Return `decision.link(destination).backlog` without building a view."""
    router, source = decision._context.router, decision._node
    target = router.find_next_hop(source, destination, decision._task.input)
    if target is None:
        return 0.0
    link = router.get_link(source, target)
    return link.get_backlog(get_peer_index(source, target, link))


@final
class DecisionLog(DecisionObserver):
    """Records the candidates as they are when the answer comes, before the task moves."""

    def __init__(self) -> None:
        self.decisions: Final = BytesWriter()
        self.candidates: Final = BytesWriter()
        self.candidate_batches: list[Any] = []
        self.scores: dict[str, BytesWriter] = {}
        self.row_count: i32 = 0

    def record_answer(self, decision: Decision, node: NodeState | None) -> None:
        task, router = decision._task, decision._context.router
        candidates = router.list_choices(task, decision._node)
        allowed_count: i64 = len(candidates)
        if decision._scores is not None:
            self._record_scores(decision._scores, candidates, router)
        index: i64 = 0
        for candidate in candidates:
            self._record_candidate(decision, candidate, candidate is node, index < allowed_count)
            index += 1  # noqa: SIM113  # An i64 stays unboxed.
        self.row_count += i32(len(candidates))
        if len(self.candidates) > _BATCH_BYTES:
            self.candidate_batches.append(take_records(self.candidates, CANDIDATE))
        write_i32_le(self.decisions, task.id)
        write_i32_le(self.decisions, decision._node.index)
        write_i32_le(self.decisions, i32(len(candidates)))
        write_f64_le(self.decisions, decision._request_time)
        write_f64_le(self.decisions, decision.now)

    def _record_scores(self, scores: Scores, candidates: list[NodeState], router: Router) -> None:
        """Write the scores in the order of their calls, and add the scored nodes that `candidates` lacks."""
        if scores.previous is not None:
            self._record_scores(scores.previous, candidates, router)
        if (writer := self.scores.get(scores.name)) is None:
            writer = self.scores[scores.name] = BytesWriter()
        for index in range(i64(len(scores.values))):
            node, row = router.nodes[scores.node_indices[index]], self.row_count
            for candidate in candidates:
                if candidate is node:
                    break
                row += 1
            else:
                candidates.append(node)
            write_i32_le(writer, row)
            write_f64_le(writer, scores.values[index])

    def _record_candidate(self, decision: Decision, candidate: NodeState, is_chosen: bool, is_allowed: bool) -> None:
        writer, view = self.candidates, cast(Node, candidate.view)
        is_here = candidate is decision._node
        cpu = candidate.cpu if is_here else candidate.get_visible_cpu()
        arrival = decision.predicted_arrival(view) if is_allowed else NAN
        write_i32_le(writer, candidate.index)
        write_i32_le(writer, i32(is_chosen))
        write_i32_le(writer, i32(is_allowed))
        write_i32_le(writer, i32(cpu.queued_count))
        write_i32_le(writer, i32(cpu.size))
        write_f64_le(writer, cpu.get_load())
        write_f64_le(writer, cpu.free_cpu)
        write_f64_le(writer, cpu.free_memory)
        write_f64_le(writer, cpu.queued_cpu)
        write_f64_le(writer, candidate.inbound_cpu if is_here else view.inbound_cpu)
        write_f64_le(writer, _get_backlog(decision, candidate) if is_allowed and not is_here else NAN)
        write_f64_le(writer, arrival)
        write_f64_le(writer, decision._predict_start(view, arrival, 0.0) if is_allowed else NAN)

    def take_records(self) -> tuple[list[Any], Any, dict[str, Any]]:
        """Empty the log, and return its batches of CANDIDATE records, its DECISION records, and its SCORE records."""
        batches, self.candidate_batches = [*self.candidate_batches, take_records(self.candidates, CANDIDATE)], []
        scores = {name: take_records(writer, SCORE) for name, writer in self.scores.items()}
        return batches, take_records(self.decisions, DECISION), scores
