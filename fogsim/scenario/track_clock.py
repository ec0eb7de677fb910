"""Aligns recorded tracks with the other files that cover the same period."""

from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.mobility import Recording, Waypoints
from fogsim.scenario.sections.nodes import DeviceGroup


def align_waypoints(scenario: Scenario, group: DeviceGroup) -> tuple[Waypoints, list[str]]:
    """Return the group's recorded waypoints on the run's clock, and notices about that clock."""
    recording = group.recording
    assert recording
    waypoints, notices = recording.waypoints, []
    for replay in (app.replay for app in scenario.apps if app.replay):
        trace, name = replay.trace, replay.file.name
        origin = trace.origin + (replay.window[0] if replay.window else 0.0)
        if not _overlaps_period(recording, *(origin + trace.created[[0, -1]] / replay.time_scale)):
            continue
        if recording.has_implicit_origin:
            times = (waypoints.times + (recording.origin - origin)) * replay.time_scale
            return waypoints._replace(times=times), [f"the positions follow the clock of {name}"]
        if recording.origin != origin:
            hint = "remove mobility.origin" if recording.has_dates else f"set 'origin: {origin:.15g} s' in mobility"
            cause = f"time 0 of the positions is {recording.origin - origin:+.6g} s from time 0 of {name}"
            notices.append(f"{cause}; if the files share a clock, {hint}")
    if recording.has_implicit_origin:
        recordings = [other.recording for other in scenario.devices if other.recording]
        origin = min(other.origin for other in recordings if _overlaps_period(recording, *other.file_time_range))
        waypoints = waypoints._replace(times=waypoints.times + (recording.origin - origin))
    return waypoints, notices


def _overlaps_period(recording: Recording, start_time: float, end_time: float) -> bool:
    first, last = recording.file_time_range
    return first <= end_time and start_time <= last
