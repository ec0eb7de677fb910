"""Runs the study hfco-monitoring, and prints the tables and draws the figure of docs/results/monitoring.md."""

import argparse
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from paper_figures import FIGURE_DIRECTORY

import fogsim
from fogsim.report import tables
from fogsim.report.figures import get_legend_entries, plot_metric, save_figure, share_y_range
from fogsim.report.style import RC

FOG_COUNTS = 10, 20
IS_LOGARITHMIC = {"delay_mean": True, "blocking": False, "control_messages": False}


def draw_figure(study, path):
    with mpl.rc_context(RC):
        figure = Figure(figsize=(9.2, 8.4), layout="constrained")
        rows = figure.subplots(len(IS_LOGARITHMIC), len(FOG_COUNTS))
        for row, (metric, is_logarithmic) in zip(rows, IS_LOGARITHMIC.items(), strict=True):
            for ax, fog_count in zip(row, FOG_COUNTS, strict=True):
                plot_metric(study, metric, ax, x="monitoring.period", where={"fogs.count": fog_count})
                ax.set(title=f"{fog_count} fogs", xlabel="Report period (s)")
                ax.get_legend().remove()
            share_y_range(row, log=is_logarithmic)
        figure.legend(*get_legend_entries(figure.axes), loc="outside right upper")
    save_figure(figure, path, dpi=110, overwrite=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, default=Path("results/hfco-monitoring"), help="the sweep's directory")
    parser.add_argument("--figures", type=Path, default=FIGURE_DIRECTORY, help="the directory of the figure")
    parser.add_argument("--no-run", action="store_true", help="draw the stored sweep without running it")
    options = parser.parse_args()
    study = fogsim.load(options.store) if options.no_run else fogsim.sweep("hfco-monitoring", out=options.store)
    print(tables.to_markdown(tables.build_summary_table(study, list(IS_LOGARITHMIC)), len(study.keys)))
    draw_figure(study, options.figures / "monitoring.png")


if __name__ == "__main__":
    main()
