"""Marks, offsets, bounds and shared y ranges in a sweep's tables, figures and HTML page."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from builders import FOG, make_scenario
from matplotlib.figure import Figure
from sweeps import make_study

import fogsim
from fogsim.report import figures, tables
from fogsim.report.study_page import build_study_page

OVERLOAD = make_scenario(duration=400, fogs=FOG | {"cpus": 1}, apps={"arrivals": {"poisson": 1}, "runtime": 1})


def get_page_items(study):
    return {item.name: item for section in build_study_page(study).sections.values() for item in section}


@pytest.fixture(scope="module")
def overload_study(tmp_path_factory):
    """Only `nearest` at 2/s on one core is unstable."""
    vary = {"apps.arrivals.poisson": ["0.5/s", "2/s"], "policy": ["nearest", "cloud-only"], "fogs.cpus": [1, 4]}
    directory = tmp_path_factory.mktemp("marks") / "study"
    return fogsim.sweep(OVERLOAD, vary=vary, seeds=2, metrics=["delay_mean"], jobs=1, out=directory), directory


def test_sweep_tables_mark_unstable_rows(overload_study):
    study, directory = overload_study
    expected = [False] * 4 + [True] + [False] * 3
    assert study.summary()["unstable"].tolist() == expected
    assert pd.read_csv(directory / "summary.csv")["unstable"].tolist() == expected
    assert pd.read_csv(directory / "runs.csv")["unstable"].tolist() == [flag for flag in expected for _ in range(2)]
    assert pd.read_csv(directory / "comparisons.csv")["unstable"].tolist()[:4] == [False, False, True, False]
    items = get_page_items(study)
    for name, flags in (("summary", expected), ("comparisons", [False, False, True, False])):
        for suffix in ("md", "tex"):
            lines = (directory / f"{name}.{suffix}").read_text("utf-8").splitlines()
            assert ["unstable" in line for line in lines if line.lstrip("| ").startswith(("0.5/s", "2/s"))] == flags
        assert [row[-1][0].startswith("unstable") for row in items[name].get_rows()] == flags
    assert "unstable (2/2)" in study._repr_html_()
    assert "(unstable) at apps.arrivals.poisson / fogs.cpus = 2/s / 1" in tables.list_findings(study, ["delay_mean"])[1]


def test_figures_circle_unstable_points(overload_study):
    study, _ = overload_study
    figure, delay = figures.create_metric_figure(study, "delay_mean"), study.summary()["delay_mean"][4]
    rings = [[line.get_xydata().tolist() for line in ax.lines if line.get_label() == "unstable"] for ax in figure.axes]
    assert rings == [[[[2, delay]]], []]
    assert figure.legends[0].texts[-1].get_text() == "unstable"
    [ring] = [trace for trace in get_page_items(study)["figure-0-0"].traces if trace["name"] == "unstable"]
    assert (ring["x"], ring["y"]) == ([2], [delay])


def test_related_panels_share_y_range(overload_study):
    study, _ = overload_study
    summary, items = study.summary(), get_page_items(study)
    [(scale, bottom, top)] = {
        (ax.get_yscale(), *ax.get_ylim()) for ax in figures.create_metric_figure(study, "delay_mean").axes
    }
    assert scale == "log" and bottom < summary["delay_mean"].min() and top > summary["delay_mean_high"].max()
    first, second = (items[f"figure-0-{index}"].layout["yaxis"] for index in range(2))
    bottom, top = (10**limit for limit in first["range"])
    assert first == second and bottom < summary["delay_mean"].min() and top > summary["delay_mean_high"].max()


def test_figure_and_page_share_offsets_and_lower_bound():
    def get_coordinates(vary):
        vary |= {"policy": ["nearest", "cloud-only"]}
        study = fogsim.sweep(make_scenario(), vary=vary, metrics=["delay_mean"], seeds=1, jobs=1)
        handles, labels = figures.get_legend_entries(figures.create_metric_figure(study, "delay_mean").axes)
        traces = get_page_items(study)["figure-0-0"].traces
        coordinates = {trace["name"]: [trace["x"], trace["y"]] for trace in traces}
        assert coordinates == {label: line.get_xydata().T.tolist() for label, line in zip(labels, handles, strict=True)}
        return coordinates

    categorical = get_coordinates({"topology": ["ring", "star"]})
    assert [x for x, _ in categorical.values()] == [[-0.125, 0.875], [0.125, 1.125]]
    assert get_coordinates({"fogs.count": [2, 1]})["lower bound"][0] == [1, 2]


def test_sweep_command_marks_unstable_rows(cli):
    result = cli(
        "sweep", "hfco", "--set", "duration=2min", "--policy", "nearest", "--vary", "fogs.count=2,40", "--jobs", 1
    )
    assert ["unstable" in line for line in result.out.splitlines()[2:4]] == [True, False]


def test_format_1_sweep_derives_unstable_from_notices(working_directory):
    study = fogsim.load(shutil.copytree(Path(__file__).parents[1] / "experiment" / "sweep-format-1", "old"))
    assert study.runs.query("seed == 1")["unstable"].tolist()[:2] == [True, False]


def test_figures_mark_own_policies():
    names = ["hfco", "priced", "col-sorted", "predictive", "clairvoyant", "exact"]
    expected = ["hfco", *(f"{name} (fogsim)" for name in names[1:4])]
    expected += [f"{name} (fogsim, offline reference)" for name in names[4:]]
    study = make_study({name: [[0.1], [0.2]] for name in names}, xs=(1, 2), curve=[2, 1])
    for figure in (figures.create_metric_figure(study, "blocking"), figures.create_learning_figure(study)):
        assert [text.get_text() for text in figure.legends[0].texts] == expected
    for name in ("figure-0-0", "learning-0"):
        assert [trace["name"] for trace in get_page_items(study)[name].traces] == expected
    assert tables.build_summary_table(study, ["blocking"])["policy"].tolist() == names * 2

    study = make_study({name: [[0.1]] for name in names})
    ax = figures.plot_metric(study, "blocking", Figure().add_subplot())
    assert [text.get_text().replace("\n", " ") for text in ax.get_xticklabels()] == expected
    assert get_page_items(study)["figure-0-0"].layout["xaxis"]["ticktext"] == expected


def test_own_policy_is_marked_by_name_not_label():
    vary = {"policy": [{"name": "priced", "label": "Ours"}, {"name": "nearest", "label": "priced"}]}
    ax = figures.plot_metric(fogsim.sweep(make_scenario(), vary=vary, jobs=1), "blocking", Figure().add_subplot())
    assert [text.get_text() for text in ax.get_xticklabels()] == ["Ours (fogsim)", "priced"]


def test_learning_curve_of_unstable_run_is_circled():
    study = make_study({"col": [[1]]}, curve=[3, 2], notices=["unstable: the queue kept growing at fog-0"])
    ring = figures.plot_learning(study, Figure().add_subplot()).lines[-1]
    assert (ring.get_label(), ring.get_xydata().tolist()) == ("unstable", [[2, 2]])
    assert get_page_items(study)["learning-0"].traces[-1]["name"] == "unstable"
