"""The report, as a file and in a browser."""

import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from small import FixedRoutePolicy, make_linear_placement, make_small_scenario

import fogsim
from fogsim.report import timeline
from fogsim.report.html import write_report
from fogsim.report.network_map import _fill_missing_positions
from fogsim.report.run_page import build_run_page

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>%{x}</a>"
CELL_OVERRIDES = {"cells.users": 3, "cells.episodes": 3, "cells.slots": 5, "cells.evaluation_slots": 5}


def get_page_items(run, start=None, end=None):
    return {item.name: item for section in build_run_page(run, start, end).sections.values() for item in section}


def test_map_shows_load_and_flows():
    run = fogsim.run(
        make_small_scenario([0, 10], **make_linear_placement(3), app={"runtime": 10}),
        policy=FixedRoutePolicy("fog-0", "fog-1"),
    )
    traces = {trace["name"]: trace for trace in get_page_items(run)["topology"].traces}
    assert traces["fog"]["marker"]["color"] == [0, 0.2, 0]
    assert traces["forwarded"]["hovertext"] == ["fog-0 &gt; fog-1: 2 tasks"]


def test_missing_position_is_neighbor_centroid():
    points = _fill_missing_positions(
        np.array([[0, 0], [np.nan] * 2, [100, 0], [np.nan] * 2]), np.array([[0, 1], [1, 2]])
    )
    assert np.abs(points[1] - [50, 0]).max() < 5 and np.isfinite(points).all()


def test_timeline_window_selection(monkeypatch):
    run = fogsim.run(make_small_scenario([0, 10, 20, 20, 20, 50], app={"deadline": 1.5}))
    monkeypatch.setattr(timeline, "DEFAULT_TASK_COUNT", 2)
    monkeypatch.setattr(timeline, "MAX_TASKS", 3)

    def get_execution_starts(chart):
        return next(trace["base"] for trace in chart.traces if trace["name"] == "Execution")

    assert get_execution_starts(get_page_items(run)["timeline"]) == [21, 22]
    chart = get_page_items(run, "5 s", "1 min")["timeline"]
    assert get_execution_starts(chart) == [10, 20, 21] and "the first of 5 in the chosen window" in chart.note
    with pytest.raises(fogsim.FogsimError, match="no task was created in that window"):
        get_page_items(run, 60)


def test_heatmap_aggregates_many_fogs():
    items = get_page_items(fogsim.run("hfco", policy="nearest", overrides={"duration": 3, "fogs.count": 130}))
    assert len(items["load"].traces[0]["z"]) == 44 and "mean of up to 3 fogs" in items["load"].note
    assert len(items["by-node"].values) == 100 and "The 100 with the most tasks" in items["by-node"].note


@pytest.mark.parametrize(
    "document",
    [
        make_small_scenario([]),
        make_small_scenario([0], warmup=5),
        make_small_scenario([0], app={"cpu": 9e9}),
        make_small_scenario([0], devices={"cpu_speed": 1e9}, policy="local-only"),
        {"extends": "col", "cells": {"users": 1, "episodes": 0, "evaluation_slots": 1, "policy": "all-local"}},
    ],
    ids=["no tasks", "only warm-up", "all dropped", "no hops", "no training"],
)
def test_report_of_degenerate_run(document, working_directory):
    fogsim.run(document).save("run")
    text = write_report(fogsim.load("run"), "report.html").read_text("utf-8")
    assert "Resolved scenario" in text
    assert all(json.loads(chart)["layout"] for chart in re.findall('"application/json">(.*?)</script>', text))


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def open_page(browser, path):
    """Yield the rendered page, and assert that it logs nothing and requests no other resource."""
    page, unexpected_events, url = (
        browser.new_page(viewport={"width": 1300, "height": 1100}),
        [],
        Path(path).resolve().as_uri(),
    )
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda message: unexpected_events.append(message))
    page.on(
        "request", lambda request: request.url.startswith((url, "data:", "blob:")) or unexpected_events.append(request)
    )
    page.set_default_timeout(120_000)
    page.goto(url)
    page.wait_for_selector("body[data-drawn]")
    yield page
    assert unexpected_events == []
    assert page.locator(".chart").count() == page.locator(".chart .cartesianlayer").count() > 0
    assert page.locator("img, svg a").count() == 0
    page.close()


def test_run_report_hover_zoom_and_escaping(browser, cli):
    run = fogsim.run(make_small_scenario([0, 1], app={"runtime": 4, "name": MARKUP}, fogs={"name": MARKUP}))
    run.save("run")
    assert cli("report", "run").status == 0
    with open_page(browser, "run/report.html") as page:
        chart = page.locator("#timeline .chart")
        chart.scroll_into_view_if_needed()
        bar = chart.locator(".barlayer .point").first.bounding_box()
        x, y = bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2
        page.mouse.move(x, y)
        hover_text = chart.locator(".hovertext").text_content()
        assert f"Task 1: {MARKUP} from device-0" in hover_text and f"Node queueing: 3 s at {MARKUP}-0" in hover_text
        page.mouse.down()
        page.mouse.move(x + bar["width"] / 3, y, steps=3)
        page.mouse.up()
        page.wait_for_function("chart => chart.layout.xaxis.range[0] > 2", arg=chart.element_handle())
        assert chart.evaluate("chart => chart.layout.xaxis.range") == pytest.approx([2.5, 3.5], abs=0.05)
        assert page.locator("#slowest td").nth(1).text_content() == MARKUP


def test_cell_report_renders(browser, working_directory):
    run = fogsim.run("col", overrides=CELL_OVERRIDES)
    with open_page(browser, write_report(run, "report.html")) as page:
        curve = page.locator("#learning .chart").evaluate("chart => chart.data[0].y")
        assert curve == pytest.approx(run.episodes["normalized_delay"].tolist())
        assert page.locator("#by-user .heatmaplayer image").count() == 1


def test_sweep_report_figures_and_numeric_sorting(browser, working_directory):
    vary = {"apps.runtime": [9, 10, 0.5], "policy": ["nearest", {"name": "cloud-only", "label": MARKUP}]}
    document = make_small_scenario([0], cloud={"startup": 2}, sweep={"metrics": ["response_mean"]})
    study = fogsim.sweep(document, vary=vary, seeds=2, jobs=1)
    with open_page(browser, write_report(study, "report.html")) as page:
        lines = page.locator("#figure-0-0 .chart").evaluate("chart => chart.data.map(line => line.y)")
        assert lines == [[0.5, 9, 10], [2.5, 11, 12]]
        assert page.locator("#figure-0-0 .legendtext").all_text_contents() == ["nearest", MARKUP]
        for expected in ([0.5, 2.5, 9, 10, 11, 12], [12, 11, 10, 9, 2.5, 0.5]):
            page.locator("#summary th").nth(2).click()
            cells = page.locator("#summary td:nth-child(3)").all_text_contents()
            assert [float(cell.split()[0]) for cell in cells] == expected
        cells = page.locator("#comparisons td:nth-child(3)").all_text_contents()
        assert [float(cell.split()[0]) for cell in cells] == [2, 2, 2]
