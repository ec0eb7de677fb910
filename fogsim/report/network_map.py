"""The topology, colored by load, with the flows of forwarded tasks."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.report.network_charts import LOAD_COLORS, has_split_tasks
from fogsim.report.page import MUTED_COLOR, TEXT_COLOR, Chart, Trace, escape_label, make_axis
from fogsim.report.style import GREY, ORANGE, PURPLE, VERMILION
from fogsim.results.glossary import format_metric
from fogsim.results.run import Run
from fogsim.results.trace.events import find_forwarding_hops, get_node_indices

Points = NDArray[np.float64]
_MAX_NODES, _MAX_LINKS, _MAX_FLOWS, _MAX_LABELS = 2_000, 5_000, 60, 30
_GOLDEN_ANGLE = 2.39996


def build_network_map(run: Run, metrics: pd.DataFrame) -> Chart:
    """Return the map of `run`. `metrics` has a row per node."""
    nodes, names = run.nodes, pd.Index(run.nodes["name"])
    backbone = run.links[run.links["kind"] == "backbone"]
    edges = np.column_stack([get_node_indices(backbone[key], names) for key in ("source", "target")])
    is_geographic = "longitude" in nodes
    points = _fill_missing_positions(
        nodes[["longitude", "latitude"] if is_geographic else ["x", "y"]].to_numpy(copy=True), edges
    )
    has_cloud = bool((nodes["kind"] == "cloud").any())
    is_parent = names.isin(nodes["parent"].dropna() if "parent" in nodes else [])
    ring_note = ", and rings scale with the tasks sent to the cloud" * has_cloud
    notes = [f"Arrows show tasks forwarded between fogs{ring_note}."]
    notes += ["Squares are parent fogs."] * bool(is_parent.any())
    notes += ["Each part of a split task counts in the flows."] * has_split_tasks(run)

    def sample_rows(rows: Any, max_count: int, noun: str) -> Any:
        if len(rows) > max_count:
            notes.append(f"{max_count:,} of {len(rows):,} {noun} are drawn.")
            return rows[np.linspace(0, len(rows) - 1, max_count).astype(int)]
        return rows

    fogs, routers, devices = (
        sample_rows(np.flatnonzero(nodes["kind"] == kind), _MAX_NODES, f"{kind}s")
        for kind in ("fog", "router", "device")
    )
    endpoints = points[sample_rows(edges, _MAX_LINKS, "links")]
    lines = np.concatenate([endpoints, np.full((len(endpoints), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    fog_flows, peer_flows, cloud_flows = _count_flows(run)
    notes += ["Purple arrows show tasks sent to peers."] * bool(len(peer_flows))
    marker_size = float(np.clip(60 / np.sqrt(len(fogs)), 5, 18))
    cloud_counts = cloud_flows.reindex(fogs, fill_value=0).to_numpy()
    ring_sizes = np.where(
        cloud_counts > 0, marker_size * (1 + 1.1 * np.sqrt(cloud_counts / cloud_counts.max(initial=1))), 0
    )
    forwarded_counts = fog_flows.groupby("source").sum().reindex(fogs, fill_value=0)
    fog_metrics = metrics.loc[names[fogs]].assign(forwarded_count=forwarded_counts.to_numpy(), cloud_count=cloud_counts)

    def make_marker_trace(name: str, rows: NDArray[np.intp], **marker: Any) -> Trace:
        hover = {"hovertext": list(map(escape_label, names[rows])), "hoverinfo": "text"}
        return {"name": name, "mode": "markers", **_get_coordinates(points[rows]), "marker": marker, **hover}

    load = {"color": fog_metrics["utilization"].tolist(), "cmin": 0, "cmax": 1, "colorscale": LOAD_COLORS}
    colorbar = {"title": {"text": "Load"}, "tickformat": ".0%", "thickness": 10, "outlinewidth": 0}
    arrows: list[dict[str, Any]] = []
    max_flow = max(fog_flows.to_numpy().max(initial=1), peer_flows.to_numpy().max(initial=1))

    def add_flows(name: str, all_flows: "pd.Series[int]", is_to_peer: bool) -> Trace:
        """Append the arrows of the largest flows to `arrows`, and return the trace of their hover targets."""
        # An arrow to a peer has no link beneath it to show its target, so it covers almost the whole distance.
        noun, color, node_size, extent = (
            ("flows to peers", PURPLE, 4.0, 0.92) if is_to_peer else ("flows", VERMILION, marker_size, 0.47)
        )
        if len(all_flows) > _MAX_FLOWS:
            notes.append(f"The {_MAX_FLOWS} largest of {len(all_flows):,} {noun} are drawn.")
        largest = all_flows.nlargest(_MAX_FLOWS)
        flows = [(source, target, count) for (source, target), count in zip(largest.index, largest, strict=True)]
        new_arrows = [
            _make_arrow(points[source], points[target], count / max_flow, node_size, color, extent)
            for source, target, count in flows
        ]
        arrows.extend(new_arrows)
        return {
            "name": name,
            "mode": "markers",
            **_get_coordinates(np.array([(arrow["x"], arrow["y"]) for arrow in new_arrows]).reshape(-1, 2)),
            "marker": {"color": color, "size": 4},
            "hovertext": [
                escape_label(f"{names[source]} > {names[target]}: {count:,} tasks") for source, target, count in flows
            ],
            "hoverinfo": "text",
        }

    fog_style = {"symbol": np.where(is_parent[fogs], "square", "circle").tolist(), "size": marker_size, **load}
    traces = [
        {
            "mode": "lines",
            **_get_coordinates(lines),
            "line": {"color": "#cbd2d9", "width": 1},
            "hoverinfo": "skip",
            "name": "link",
        },
        make_marker_trace("device", devices, color=MUTED_COLOR, size=4, opacity=0.6),
        make_marker_trace("router", routers, color=GREY, size=5, symbol="diamond"),
        make_marker_trace("to the cloud", fogs, color=ORANGE, size=ring_sizes.tolist(), opacity=0.45)
        | {"hoverinfo": "skip", "showlegend": bool(cloud_counts.any())},
        add_flows("forwarded", fog_flows, is_to_peer=False),
        add_flows("to a peer", peer_flows, is_to_peer=True),
        make_marker_trace("fog", fogs, line={"color": TEXT_COLOR, "width": 1}, colorbar=colorbar, **fog_style)
        | {
            "hovertext": [_format_hover_text(name, fog, has_cloud) for name, fog in fog_metrics.iterrows()],
            "showlegend": False,
        },
    ]
    if len(fogs) <= _MAX_LABELS:
        traces[-1] |= {
            "mode": "markers+text",
            "text": list(map(escape_label, fog_metrics.index)),
            "textposition": _choose_label_positions(points[fogs]),
        }
    # A degree of longitude shrinks towards the poles.
    aspect_ratio = 1 / np.cos(np.radians(points[fogs, 1].mean()).clip(-1.4, 1.4)) if is_geographic else 1
    x, y = ("Longitude", "Latitude") if is_geographic else ("x (m)", "y (m)")
    axis_options = {"showgrid": False, "zeroline": False}
    layout = {
        "xaxis": make_axis(x, **axis_options),
        "yaxis": make_axis(y, scaleanchor="x", scaleratio=aspect_ratio, **axis_options),
    }
    return Chart(
        "topology", "Load and forwarding", traces, layout | {"annotations": arrows}, " ".join(notes), height=480
    )


def _get_coordinates(points: Points) -> Trace:
    return {"x": points[:, 0].round(6).tolist(), "y": points[:, 1].round(6).tolist()}


def _choose_label_positions(points: Points) -> list[str]:
    """Return each label's position: the side opposite the nearest other node."""
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.diag(np.full(len(points), np.inf))
    above = points[:, 1] >= points[distances.argmin(axis=1), 1]
    return ["top center" if is_above else "bottom center" for is_above in above]


def _fill_missing_positions(points: Points, edges: NDArray[np.int32]) -> Points:
    """Position each node without coordinates near its neighbors' centroid or, if it has none, the map's."""
    known_points = points[~np.isnan(points[:, 0])]
    angles = _GOLDEN_ANGLE * np.arange(len(points))
    offsets = 0.04 * np.ptp(known_points, axis=0).max() * np.column_stack([np.cos(angles), np.sin(angles)])
    sources, targets = np.concatenate([edges, edges[:, ::-1]]).T
    while (has_known_neighbor := np.isnan(points[sources, 0]) & ~np.isnan(points[targets, 0])).any():
        centroids = pd.DataFrame(points[targets[has_known_neighbor]]).groupby(sources[has_known_neighbor]).mean()
        points[centroids.index] = centroids.to_numpy() + offsets[centroids.index]
    return np.where(np.isnan(points), known_points.mean(axis=0) + offsets, points)


def _count_flows(run: Run) -> tuple["pd.Series[int]", "pd.Series[int]", "pd.Series[int]"]:
    """Return the task counts from fog to fog, from device to peer, and from each node to the cloud, by node index."""
    hops, names = run.hops, pd.Index(run.nodes["name"])
    endpoints = pd.DataFrame({key: get_node_indices(hops[key], names) for key in ("source", "target", "destination")})
    is_after_warmup = hops["task"].to_numpy() >= np.searchsorted(run.tasks["created"], run.warmup)
    kinds = run.nodes["kind"].to_numpy()
    is_cloud_bound = (kinds == "cloud")[endpoints["destination"]]
    fog_flows = endpoints[is_after_warmup & find_forwarding_hops(hops, run.nodes) & ~is_cloud_bound].value_counts(
        ["source", "destination"]
    )
    task_devices = get_node_indices(run.tasks["device"], names)[hops["task"].to_numpy()]
    is_peer_bound = (kinds == "device")[endpoints["target"]] & (endpoints["source"] == task_devices)
    peer_flows = endpoints[is_after_warmup & is_peer_bound].value_counts(["source", "target"])
    cloud_flows = endpoints["source"][
        is_after_warmup & is_cloud_bound & (endpoints["target"] == endpoints["destination"])
    ].value_counts()
    return fog_flows, peer_flows, cloud_flows


def _make_arrow(
    source: Points, target: Points, share: float, marker_size: float, color: str, extent: float
) -> dict[str, Any]:
    """Return an arrow over the fraction `extent` of the distance. Below 0.5, it does not overlap the reverse flow."""
    (x, y), (ax, ay) = (source + extent * (target - source)).tolist(), source.tolist()
    endpoints = {"x": x, "y": y, "ax": ax, "ay": ay, "axref": "x", "ayref": "y", "startstandoff": marker_size / 2}
    return {
        **endpoints,
        "text": "",
        "arrowhead": 2,
        "arrowsize": 0.8,
        "arrowwidth": 0.6 + 2.4 * share,
        "arrowcolor": color,
    }


def _format_hover_text(name: object, fog: "pd.Series[float]", has_cloud: bool) -> str:
    load, blocking, wait = (format_metric(key, fog[key]) for key in ("utilization", "blocking", "wait_mean"))
    return (
        f"<b>{escape_label(name)}</b><br>load {load}"
        f"<br>accepted {fog['tasks']:,.0f} tasks: blocking {blocking}, mean wait {wait}"
        f"<br>forwarded {fog['forwarded_count']:,.0f} to other fogs"
    ) + f" and {fog['cloud_count']:,.0f} to the cloud" * has_cloud
