"""Writes a trace in Chrome's Trace Event Format, which Perfetto opens.

Each node and link is a track, which the format calls a process. Perfetto drops slices that partly overlap on one
thread, so executions and transmissions are assigned to lanes, and all other spans are async events. Both ends of a
slice are rounded to microseconds before subtraction: rounding a start and a duration could make adjacent ones overlap.
"""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.errors import FogsimError
from fogsim.report.json_rows import format_json_rows
from fogsim.report.lanes import assign_lanes
from fogsim.results.trace.breakdown import PARTS, WAITING_PARTS, Journeys
from fogsim.results.trace.events import EVENTS
from fogsim.results.trace.selection import Selection
from fogsim.results.trace.series import index_links

MAX_TASKS = 500_000
_LANE_STEPS = ("execution", "transmission")
_QUEUE_STEPS = (*WAITING_PARTS, "link_queueing")
# The steps whose spans represent each event kind. All other kinds are instants.
_STEPS_BY_EVENT = {
    "queued": WAITING_PARTS,
    "started": ("startup", "execution"),
    "finished": ("execution",),
    "sent": ("link_queueing", "transmission"),
    "received": ("propagation",),
}

_THREAD = ',\n{"ph":"M","name":"thread_name","pid":$pid,"tid":$tid,"args":{"name":$thread}}'
_PROCESS = (
    ',\n{"ph":"M","name":"process_name","pid":$pid,"args":{"name":$track}}'
    ',\n{"ph":"M","name":"process_sort_index","pid":$pid,"args":{"sort_index":$pid}}'
    ',\n{"ph":"M","name":"thread_name","pid":$pid,"tid":$pid,"args":{"name":"events"}}'
)
_ARGS = '"args":{"task":$task,"app":$app,"status":$status,"part":$part}'
_SLICE = ',\n{"ph":"X","name":"task $task","cat":$step,"pid":$pid,"tid":$tid,"ts":$start,"dur":$duration,' + _ARGS + "}"
_ASYNC_KEY = '"name":$title,"cat":$step,"pid":$pid,"tid":$pid,"id2":{"local":"0x$id"}'
_ASYNC_PAIR = ',\n{"ph":"b",' + _ASYNC_KEY + ',"ts":$start,' + _ARGS + '},\n{"ph":"e",' + _ASYNC_KEY + ',"ts":$end}'
_INSTANT = ',\n{"ph":"i","s":"t","name":$event,"pid":$pid,"tid":$pid,"ts":$time,"args":{"task":$task}}'
_COUNTER = ',\n{"ph":"C","name":"queue","pid":$pid,"ts":$time,"args":{"length":$length}}'

Integers = NDArray[np.int64]
Chunks = Iterator[memoryview]


def write_perfetto(selection: Selection, stream: IO[bytes]) -> int:
    """Write the events of `selection` to `stream`, and return the number of slices and instants."""
    journeys = selection.load_journeys()
    if (task_count := len(journeys.tasks)) > MAX_TASKS:
        raise FogsimError(f"a timeline takes up to {MAX_TASKS:,} tasks, not {task_count:,}; choose a window of time")
    steps = [step for kind in selection.kinds for step in _STEPS_BY_EVENT.get(kind, ())] if selection.kinds else PARTS
    spans, instants = _select_spans(journeys, steps, selection), _select_instants(journeys, selection)
    if selection.nodes:
        spans = spans[spans["node"].isin(selection.nodes) | spans["peer"].isin(selection.nodes)]
    task_rows = pd.Index(journeys.tasks["task"]).get_indexer(pd.Index(spans["task"]))
    spans = spans.assign(**{key: journeys.tasks[key].array[task_rows] for key in ("app", "status")})

    used_tracks = dict.fromkeys([*spans["track"].unique(), *instants["node"].unique()])
    node_tracks = [name for name in journeys.node_names.tolist() if name in used_tracks]
    tracks = pd.Index(list(dict.fromkeys([*node_tracks, *used_tracks])))  # A track's pid is its index plus 1.
    spans["pid"], in_lanes = _get_pids(spans["track"], tracks), spans["step"].isin(_LANE_STEPS)
    instants = instants.assign(pid=_get_pids(instants["node"], tracks), time=_to_microseconds(instants["time"]))
    chunks = itertools.chain(
        format_json_rows(_PROCESS, pid=np.arange(len(tracks)) + 1, track=pd.Categorical(tracks)),
        _format_slices(spans[in_lanes], first_tid=len(tracks) + 1),
        _format_async_pairs(spans[~in_lanes]),
        format_json_rows(_add_subtask_argument(_INSTANT, instants), **instants.astype({"pid": "category"})),
        _format_counters(selection, spans, tracks) if len(spans) else (),
    )
    stream.write(b'{"displayTimeUnit":"ms","traceEvents":[')
    stream.write(next(chunks, b"")[1:])  # The first event has no leading comma.
    stream.writelines(chunks)
    stream.write(b"\n]}\n")
    return len(spans) + len(instants)


def _add_subtask_argument(template: str, table: pd.DataFrame) -> str:
    return template.replace('"task":$task', '"task":$task,"subtask":$subtask') if "subtask" in table else template


def _to_microseconds(times: Any) -> Integers:
    return np.asarray(np.rint(times * 1e6), np.int64)


def _get_pids(names: "pd.Series[Any]", tracks: "pd.Index[Any]") -> Integers:
    """Return the pid of each of the categorical `names`, or 0 if it is not in `tracks`."""
    pids: Integers = tracks.get_indexer(pd.Index([*names.cat.categories, np.nan]))[names.cat.codes.to_numpy()] + 1
    return pids


def _select_spans(journeys: Journeys, steps: Collection[str], window: Selection) -> pd.DataFrame:
    """Return the spans clipped to `window` and sorted by start, in microseconds, with their node or link as `track`."""
    spans = _merge_sharing_spans(journeys.spans([*steps, *["sharing"] * ("execution" in steps)], all_subtasks=True))
    spans = spans[(spans["start"] <= window.end) & (spans["end"] >= window.start)]
    track_codes, on_link = spans["node"].cat.codes.to_numpy(np.int64, copy=True), spans["peer"].notna().to_numpy()
    link_indices, links = index_links(spans["node"][on_link], spans["peer"][on_link], journeys.nodes)
    track_codes[on_link] = len(journeys.node_names) + link_indices
    tracks = pd.Categorical([*journeys.node_names, *links["link"]]).take(track_codes, allow_fill=True)
    start, end = (_to_microseconds(spans[key].to_numpy().clip(window.start, window.end)) for key in ("start", "end"))
    return spans.assign(track=tracks, start=start, end=end).take(np.lexsort((end, start)))


def _merge_sharing_spans(spans: pd.DataFrame) -> pd.DataFrame:
    """Extend each execution over the `sharing` span that follows it, since the task runs throughout both."""
    is_sharing = (spans["step"] == "sharing").to_numpy()
    if not is_sharing.any():
        return spans
    ends = np.where(np.append(is_sharing[1:], False), np.roll(spans["end"], -1), spans["end"])
    return spans.assign(end=ends)[~is_sharing]


def _select_instants(journeys: Journeys, selection: Selection) -> pd.DataFrame:
    kinds = [kind for kind in EVENTS if kind not in _STEPS_BY_EVENT]
    events = journeys.build_events(kinds)
    is_selected = events["event"].isin(selection.kinds or kinds)
    is_selected &= events["time"].between(selection.start, selection.end)
    return events[is_selected & events["node"].isin(selection.nodes) if selection.nodes else is_selected]


def _format_slices(spans: pd.DataFrame, first_tid: int) -> Chunks:
    """Yield a thread per lane, then the slices. Thread ids are unique across all tracks."""
    track_indices, pids = pd.factorize(spans["pid"].to_numpy())
    starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
    lanes, lane_counts = np.zeros(len(spans), np.int64), np.zeros(len(pids), np.int64)
    rows_by_track: dict[Any, Any] = spans.groupby(track_indices).indices
    for track_index, rows in rows_by_track.items():
        lanes[rows] = track_lanes = assign_lanes(starts[rows], ends[rows])
        lane_counts[track_index] = track_lanes.max() + 1
    names = pd.Categorical([f"lane {lane + 1}" for lane_count in lane_counts for lane in range(lane_count)])
    yield from format_json_rows(
        _THREAD, pid=pids.repeat(lane_counts), tid=first_tid + np.arange(len(names)), thread=names
    )
    tids = (first_tid + lane_counts.cumsum() - lane_counts)[track_indices] + lanes
    slices = spans.assign(pid=pd.Categorical.from_codes(track_indices, pd.Index(pids)), duration=ends - starts)
    yield from format_json_rows(_add_subtask_argument(_SLICE, spans), tid=pd.Categorical(tids), **slices)


def _format_async_pairs(spans: pd.DataFrame) -> Chunks:
    # An id only has to be unique, so its decimal digits serve as hexadecimal ones.
    ids, titles = np.arange(len(spans)) + 1, spans["step"].cat.rename_categories(PARTS)
    template = _add_subtask_argument(_ASYNC_PAIR, spans)
    yield from format_json_rows(template, id=ids, title=titles, **spans.astype({"pid": "category"}))


def _format_counters(selection: Selection, spans: pd.DataFrame, tracks: "pd.Index[Any]") -> Chunks:
    """Yield the queue lengths of `tracks` over the period of `spans`, including tasks that the filters exclude."""
    start, end = int(spans["start"].min()), int(spans["end"].max())
    if selection == Selection.from_filters(selection.run):
        waits = spans[spans["step"].isin(_QUEUE_STEPS)]
    else:
        all_tasks = replace(selection, task=None, statuses=(), slowest=None, start=start / 1e6, end=end / 1e6)
        waits = _select_spans(all_tasks.load_journeys(), _QUEUE_STEPS, all_tasks)
        waits = waits.assign(pid=_get_pids(waits["track"], tracks)).query("pid > 0")
    # Each queue has an initial sample at `start`. Its deltas sum to 0, so one cumulative sum serves all queues.
    queue_pids = waits["pid"].unique()
    pids = np.concatenate([queue_pids, waits["pid"], waits["pid"]])
    times = np.concatenate([np.full(len(queue_pids), start), waits["start"], waits["end"]])
    deltas = np.repeat([0, 1, -1], [len(queue_pids), len(waits), len(waits)])
    order = np.lexsort((times, pids))
    samples = pd.DataFrame({"pid": pids[order], "time": times[order], "length": deltas[order].cumsum()})
    is_last_at_time = (samples[["pid", "time"]].diff(-1) != 0).any(axis="columns")
    yield from format_json_rows(_COUNTER, **samples[is_last_at_time])
