"""Runs the shipped studies of the HFCO and COL papers, and draws the figures of docs/results/papers.md."""

import argparse
from functools import partial
from pathlib import Path

import matplotlib as mpl
import networkx as nx
from matplotlib.figure import Figure

import fogsim
from fogsim.report import tables
from fogsim.report.figures import get_legend_entries, plot_learning, plot_metric, save_figure, share_y_range
from fogsim.report.style import BLACK, BLUE, GREY, RC, SKY, VERMILION

FIGURE_DIRECTORY = Path(__file__).parents[1] / "docs" / "results" / "figures"
STUDIES = {
    "hfco": [f"hfco-{name}" for name in ("fogs", "users", "devices", "admission", "startup", "thresholds", "wifi")],
    "col": ["col-learning", "col-users"],
}
# The COL paper states its delay only relative to another policy's (section V): {policy: {x: factor}}.
COL_STATED_FACTORS = {
    "Fig. 3": {"optimal": {50: 1.01}, "greedy": {50: 0.68}},
    "Fig. 4": {"optimal": {10: 1.05}, "greedy": {10: 0.80}},
    "Fig. 5": {"optimal": {8: 1.02, 10: 1.04}, "greedy": {10: 0.75}},
}
HFCO_STATED_DELAY = 30, 0.3  # Fogs and seconds (section VIII-B).


def plot_topology(ax):
    run = fogsim.run("hfco", overrides={"duration": "1 s"})
    nodes, graph = run.nodes.set_index("name"), run.topology
    fogs, devices = (nodes[nodes["kind"] == kind] for kind in ("fog", "device"))
    cloud = 250, 620  # The cloud has no position, so it is drawn above the area.
    positions = dict(zip(nodes.index, nodes[["x", "y"]].to_numpy(), strict=True)) | {"cloud": cloud}
    access_links = [
        (name, min(graph[name], key=lambda fog: sum((positions[fog] - positions[name]) ** 2))) for name in devices.index
    ]
    for label, edges, color, width in (
        ("link to the nearest fog", access_links, "0.8", 0.5),
        ("link to the cloud", list(graph.edges("cloud")), SKY, 0.8),
        ("link between fogs", list(graph.subgraph(fogs.index).edges), GREY, 1.2),
    ):
        nx.draw_networkx_edges(graph, positions, edges, edge_color=color, width=width, label=label, ax=ax)
    ax.scatter(devices["x"], devices["y"], s=6, color=BLUE, label="device", zorder=3)
    ax.scatter(fogs["x"], fogs["y"], s=36, color=VERMILION, marker="s", label="fog", zorder=3)
    ax.scatter(*cloud, s=120, color=SKY, edgecolors=BLACK, linewidths=0.6, marker="h", label="cloud", zorder=3)
    ax.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", yticks=range(0, 501, 100))
    ax.tick_params(left=True, bottom=True, labelleft=True, labelbottom=True)


def mark_stated_values(ax, points, label, marker="*"):
    look = {"color": BLACK, "markerfacecolor": "gold", "markeredgewidth": 0.6, "markersize": 10 if marker == "*" else 6}
    ax.plot(*zip(*points, strict=True), linestyle="none", marker=marker, label=label, zorder=5, clip_on=False, **look)


def mark_col_values(ax, figure_name):
    """Draw the paper's COL as its stated factor on the measured line of `optimal`, and on that of `greedy`."""
    lines = {line.get_label(): dict(line.get_xydata()) for line in ax.get_lines()}
    for (policy, factors), marker in zip(COL_STATED_FACTORS[figure_name].items(), "*P", strict=True):
        points = [(x, factor * lines[policy][x]) for x, factor in factors.items()]
        mark_stated_values(ax, points, f"the paper's COL,\nrelative to {policy}", marker)


def draw_metric(studies, study_name, metric, x_label, ax, **options):
    plot_metric(studies[study_name], metric, ax, log=False, **options).set_xlabel(x_label)


def list_hfco_figures(studies):
    """Return each figure's panels by row, as (title, function of an Axes)."""

    def make_panel(title, *arguments, **options):
        return title, partial(draw_metric, studies, *arguments, **options)

    def make_row(study_name, x_label):
        return [make_panel("", study_name, metric, x_label) for metric in ("delay_mean", "blocking")]

    def draw_delay(ax):
        draw_metric(studies, "hfco-fogs", "delay_mean", "Fogs", ax)
        mark_stated_values(ax, [HFCO_STATED_DELAY], "stated in the paper")

    return {
        "hfco-topology": [[("Fig. 6", plot_topology)]],
        "hfco-delay": [[("Fig. 7", draw_delay), make_panel("Fig. 10", "hfco-fogs", "blocking", "Fogs")]],
        "hfco-load": [
            [
                make_panel("Fig. 8", "hfco-fogs", "load_variance", "Fogs"),
                make_panel("Fig. 9", "hfco-fogs", "load_difference", "Fogs"),
            ]
        ],
        "hfco-users": [[make_panel("Fig. 11", "hfco-users", "beneficial_users", "Fogs, with 300 devices")]],
        "hfco-devices": [make_row("hfco-devices", "Devices, on 10 fogs")],
        "hfco-admission": [
            [
                make_panel(title, "hfco-admission", metric, "Fogs", where={"fogs.min_share": share})
                for title, share in (("Partial grants (min_share: 0.5)", 0.5), ("Full grants only (min_share: 1)", 1))
            ]
            for metric in ("delay_mean", "blocking")
        ],
        "hfco-startup": [make_row("hfco-startup", "Start-up time of the cloud (s)")],
        "hfco-thresholds": [make_row("hfco-thresholds", "")],
    }


def list_col_figures(studies):
    def draw_learning(ax):
        mark_col_values(plot_learning(studies["col-learning"], ax), "Fig. 3")

    def draw_users(figure_name, sic, ax):
        draw_metric(studies, "col-users", "normalized_delay", "Users", ax, where={"cells.sic": sic})
        mark_col_values(ax, figure_name)

    return {
        "col-learning": [[("Fig. 3", draw_learning)]],
        "col-users": [
            [
                ("Fig. 4: without SIC", partial(draw_users, "Fig. 4", False)),
                ("Fig. 5: with SIC", partial(draw_users, "Fig. 5", True)),
            ]
        ],
    }


def draw_figure(rows, path):
    with mpl.rc_context(RC):
        figure = Figure(figsize=(2.4 + 3.4 * len(rows[0]), 0.3 + 2.9 * len(rows)), layout="constrained")
        axes_by_label = {}
        for row_axes, row in zip(figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True):
            for ax, (title, draw_panel) in zip(row_axes, row, strict=True):
                draw_panel(ax)
                ax.set_title(title)
                axes_by_label.setdefault(ax.get_ylabel(), []).append(ax)
                if ax.get_legend():
                    ax.get_legend().remove()
        for related_axes in axes_by_label.values():
            if related_axes[1:]:
                share_y_range(related_axes, log=False)
        handles, labels = get_legend_entries(figure.axes)
        if labels:
            figure.legend(handles, labels, loc="outside right upper")
    save_figure(figure, path, dpi=110, overwrite=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=STUDIES)
    parser.add_argument("--store", type=Path, default=Path("results/papers"), help="the directory of the sweeps")
    parser.add_argument("--figures", type=Path, default=FIGURE_DIRECTORY, help="the directory of the figures")
    parser.add_argument("--no-run", action="store_true", help="draw the stored sweeps without running them")
    options = parser.parse_args()
    studies = {}
    for name in STUDIES[options.paper]:
        directory = options.store / name
        study = studies[name] = fogsim.load(directory) if options.no_run else fogsim.sweep(name, out=directory)
        metrics = study.main_metrics
        print(f"## {name}\n\n{tables.to_markdown(tables.build_summary_table(study, metrics), len(study.keys))}")
        print(
            tables.format_caption(study, metrics), *tables.list_findings(study, metrics), *study.notices, "", sep="\n"
        )
    options.figures.mkdir(parents=True, exist_ok=True)
    for name, rows in {"hfco": list_hfco_figures, "col": list_col_figures}[options.paper](studies).items():
        draw_figure(rows, options.figures / f"{name}.png")


if __name__ == "__main__":
    main()
