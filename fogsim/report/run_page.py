"""The HTML report of a run."""

import io
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from fogsim.errors import FogsimError
from fogsim.report import network_charts as charts
from fogsim.report.cell_charts import build_cell_charts
from fogsim.report.change_charts import build_change_charts
from fogsim.report.network_map import build_network_map
from fogsim.report.page import Item, Listing, Page, Table
from fogsim.report.timeline import build_timeline
from fogsim.results.glossary import format_metric, get_metric_definition
from fogsim.results.run import Run
from fogsim.results.time_window import Time
from fogsim.results.trace.display import list_nonzero_parts

_TILE_METRICS = (
    *("tasks", "blocking", "delay_mean", "response_mean", "response_p99", "utilization", "cloud_share"),
    *("peer_share", "energy_device", "energy_fog", "battery_depleted_share", "cost", "availability", "handovers_mean"),
    *("normalized_delay", "cell_delay_mean", "cell_offloaders_mean", "cell_beneficial_users"),
)
_GROUP_TITLES = {"cause": "cause", "node": "node", "app": "application", "group": "device group"}
_GROUP_COLUMNS = [
    "tasks",
    "share",
    "blocking",
    "late",
    "dropped",
    "failed",
    "delay_mean",
    "wait_mean",
    "response_mean",
    "response_p99",
]
_MAX_ROWS, _SLOWEST_TASK_COUNT, _BUSIEST_LINK_COUNT, _MAX_SCENARIO_LENGTH = 100, 15, 10, 100_000


def build_run_page(run: Run, start: Time | None, end: Time | None) -> Page:
    page = Page(run.title, _format_subtitle(run), run.notices)
    page.tiles = [
        (get_metric_definition(key).label, format_metric(key, run.metrics[key]))
        for key in _TILE_METRICS
        if key in run.metrics and (key != "cloud_share" or run.scenario.get("cloud") != "none")
    ]
    if run.metrics.get("tasks") and "tasks" in run.table_names:
        page.sections |= _build_network_sections(run, start, end)
    elif (start, end) != (None, None):
        raise FogsimError("start and end (--from, --to) select a timeline window, but this run has no task trace")
    if "slots" in run.table_names:
        page.sections["Cell"] = build_cell_charts(run)
    metrics = [(get_metric_definition(key).label, key, value) for key, value in run.metrics.items()]
    values = pd.DataFrame(metrics, columns=["meaning", "metric", "value"])
    texts = values.assign(value=[format_metric(key, value) for key, value in run.metrics.items()])
    page.sections["Metrics and scenario"] = [
        Table("metrics", "All metrics", values, texts, wide=False),
        _build_scenario_listing(run.scenario),
    ]
    return page


def _format_subtitle(run: Run) -> str:
    parts = []
    if "nodes" in run.table_names:
        counts = run.nodes["kind"].value_counts()
        parts.append(f"{counts.get('fog', 0):,} fogs and {counts.get('device', 0):,} devices for {run.duration:,g} s")
        parts += [f"the first {run.warmup:,g} s are excluded from the metrics"] * (run.warmup > 0)
    if run.cells:
        parts.append(f"{sum(cell['users'] for cell in run.cells):,} users in NOMA cells")
    return " · ".join([*parts, f"fogsim {run.manifest['fogsim_version']}"])


def _build_scenario_listing(scenario: dict[str, Any]) -> Listing:
    yaml, stream = YAML(), io.StringIO()
    yaml.default_flow_style = None
    yaml.dump(scenario, stream)
    text = stream.getvalue()
    note = "Including defaults." + " Truncated; see manifest.json." * (len(text) > _MAX_SCENARIO_LENGTH)
    return Listing("scenario", "Resolved scenario", text[:_MAX_SCENARIO_LENGTH], note, wide=False)


def _build_network_sections(run: Run, start: Time | None, end: Time | None) -> dict[str, list[Item]]:
    timeline = build_timeline(run, start, end)
    groups = {key: run.metrics_by(key) for key in (*_GROUP_TITLES, "tier", "status")}
    return {
        "Overview": [build_network_map(run, groups["node"]), charts.build_blocking_chart(run)],
        "Delays": [*charts.build_distribution_charts(run), *charts.build_breakdown_charts(run, groups)],
        "Over time": [*charts.build_fog_heatmaps(run), *charts.build_rate_charts(run), *build_change_charts(run)],
        "Timeline": [timeline],
        "Tables": [
            _build_slowest_table(run),
            *(_build_group_table(key, groups[key]) for key in _GROUP_TITLES if len(groups[key]) > 1 or key == "node"),
            _build_link_table(run),
        ],
    }


def _build_slowest_table(run: Run) -> Table:
    slowest_rows = (
        run.breakdown["total"][(run.tasks["created"] >= run.warmup).to_numpy()].nlargest(_SLOWEST_TASK_COUNT).index
    )
    parts = run.breakdown.loc[slowest_rows]
    tasks = run.tasks.loc[slowest_rows, ["task", "app", "device", "node", "status", "created"]]
    note = "To explain one task, run: fogsim trace DIR --task ID"
    return Table("slowest", "Slowest tasks", tasks.join(parts[["total", *list_nonzero_parts(parts)]]), note=note)


def _build_group_table(key: str, metrics: pd.DataFrame) -> Table:
    note = ""
    if len(metrics) > _MAX_ROWS:
        note = f"The {_MAX_ROWS} with the most tasks, of {len(metrics):,}. For all, run: fogsim trace DIR --by {key}"
        metrics = metrics.nlargest(_MAX_ROWS, "tasks")
    columns = [column for column in (*_GROUP_COLUMNS, "utilization") if column in metrics]
    return Table(f"by-{key}", f"By {_GROUP_TITLES[key]}", metrics[columns].reset_index(), note=note)


def _build_link_table(run: Run) -> Table:
    links = run.link_series(run.duration, run.warmup, run.duration)
    busiest = links.nlargest(_BUSIEST_LINK_COUNT, "utilization")[["link", "kind", "utilization", "queued"]]
    note = f"Of the {len(links):,} links that carried messages; 'queued' is the mean queue length."
    return Table("links", "Busiest links", busiest, note=note)
