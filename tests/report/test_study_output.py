import csv
import io
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from plotly.offline import get_plotlyjs
from sweeps import TINY_SCENARIO, make_study

import fogsim
from fogsim.policies import cell, fog
from fogsim.report import figures, tables
from fogsim.report.style import assign_styles

SPECIAL_LABEL = r"=a_b & 5% $\x$ <i>|"


def create_axes():
    return Figure().add_subplot()


def test_sweep_outputs_escape_labels(working_directory):
    vary = {"fogs.count": [2, 3], "policy": ["nearest", {"name": "cloud-only", "label": SPECIAL_LABEL}]}
    study = fogsim.sweep(TINY_SCENARIO, vary=vary, seeds=2, metrics=["cloud_share"], jobs=1, out="study")
    for name in ("runs", "summary", "comparisons"):
        assert f"'{SPECIAL_LABEL}" in pd.read_csv(f"study/{name}.csv")["policy"].tolist()
    latex = r"=a\_b \& 5\% \$\textbackslash{}x\$ \textless{}i\textgreater{}\textbar{}"
    assert rf"2 & {latex} & 100.0 $\pm$ 0.0 \\" in Path("study/summary.tex").read_text("utf-8")
    markdown = r"=a_b \& 5% \$\\x\$ \<i\>\|"
    assert f"| 2 | {markdown} | 100.0 \u00b1 0.0 |" in Path("study/summary.md").read_text("utf-8")
    assert Path("study/figures/cloud_share.png").read_bytes().startswith(b"\x89PNG")
    assert b"/Type3" not in Path("study/figures/cloud_share.pdf").read_bytes()
    assert "<i>" not in Path("study/report.html").read_text("utf-8").replace(get_plotlyjs(), "")
    assert "&lt;i&gt;" in study._repr_html_() and "<i>" not in study._repr_html_()


def test_csv_escapes_formulas_but_not_numbers():
    table = pd.DataFrame({"@a": pd.Categorical(["=1", " +1", "x\r=1", None]), "b": [-1, 2, 3, 4]})
    tables.write_csv(table, text := io.StringIO())
    rows = [["'@a", "b"], ["'=1", "-1"], ["' +1", "2"], ["x\n=1", "3"], ["", "4"]]
    assert list(csv.reader(io.StringIO(text.getvalue()))) == rows


def test_summary_rounding_and_seed_counts():
    study = make_study({"a": [[0.1, 0.2, 0.3]], "b": [[0.123456, None, None]], "c": [[None] * 3]})
    assert tables.build_summary_table(study, ["blocking"])["blocking (%)"].tolist() == [
        "20 (0 to 45)",
        "12.35 (n=1)",
        "n/a",
    ]


def test_findings_list_settings():
    study = make_study({"a": [[1, 2, 3]] * 3, "b": [[0, 1.01, 2], [2, 1, 3], [6, 7.01, 8]]}, xs=(5, 10, 15))
    assert tables.list_findings(study, ["blocking"])[1] == (
        "b, blocking: significantly lower at x = 5; no significant difference at x = 10; "
        "significantly higher at x = 15."
    )


@pytest.mark.parametrize(("seed_count", "expected"), [(6, "too few seeds to test"), (7, "significantly higher")])
def test_underpowered_sign_test_is_reported(seed_count, expected):
    # Two comparisons: the minimum p is 2 x 2 / 2^6 = 0.0625, and with a seventh seed 0.031.
    study = make_study({"a": [[1] * seed_count] * 2, "b": [[2] * seed_count] * 2}, "normalized_delay", xs=(5, 10))
    assert tables.list_findings(study, ["normalized_delay"])[1] == f"b, normalized_delay: {expected} throughout."


def test_figure_has_line_and_intervals_per_policy():
    study = make_study({"hfco": [[0.1, 0.3], [0.4, 0.4]], "_mine": [[0.5, 0.5], [0.6, 0.6]]}, xs=(2, 1), unit="s")
    ax = figures.plot_metric(study, "blocking", create_axes())
    (hfco, _), labels = ax.get_legend_handles_labels()
    assert [label.strip() for label in labels] == ["hfco", "_mine"]
    assert hfco.get_xydata().tolist() == [[1, 40], [2, 20]]
    assert ax.collections[0].get_segments()[1][:, 1] == pytest.approx([0, 100])
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_yscale()) == ("x (s)", "Blocking (%)", "linear")


def test_log_scale_requires_wide_positive_range():
    for smallest, scale in [(0.001, "log"), (0, "linear")]:
        ax = figures.plot_metric(
            make_study({"a": [[smallest], [0.1], [1]]}, xs=(1, 10, 100)), "blocking", create_axes()
        )
        assert (ax.get_xscale(), ax.get_yscale()) == ("log", scale)


@pytest.mark.parametrize("name", ["figure.png", "figure.pdf", "figure.svg"])
def test_save_figure_replaces_different_content_only_with_overwrite(working_directory, name):
    def save_and_read(value, **options):
        figures.save_figure(figures.create_metric_figure(make_study({"a": [[value]]}), "blocking"), name, 30, **options)
        return Path(name).read_bytes()

    content = save_and_read(0.1)
    assert save_and_read(0.1) == content
    with pytest.raises(fogsim.FogsimError, match="overwrite"):
        save_and_read(0.2)
    assert Path(name).read_bytes() == content != save_and_read(0.2, overwrite=True)


def test_extra_keys_need_panels_or_where():
    study = fogsim.sweep(
        TINY_SCENARIO, vary={"topology": ["ring", "star"], "fogs.count": [2, 3], "policy": "hfco"}, jobs=1
    )
    assert [ax.get_title() for ax in figures.create_metric_figure(study, "blocking").axes] == [
        "topology=ring",
        "topology=star",
    ]
    with pytest.raises(fogsim.ResultsError, match="where="):
        figures.plot_metric(study, "blocking", create_axes())
    assert (
        figures.plot_metric(study, "blocking", create_axes(), where={"topology": "star"}).get_xlabel() == "fogs.count"
    )


@pytest.mark.parametrize("names", [list(fog.BUILT_IN), list(cell.BUILT_IN)])
def test_policy_styles_are_stable_and_distinct_in_grayscale(names):
    styles = assign_styles([*names, "mine", "variant"], [*names, "Mine", names[0]])
    assert len({(style.marker, style.dashes) for style in styles.values()}) == len(styles)
    assert assign_styles(["mine", "Label"], ["Mine", names[1]])["Label"] == styles[names[1]]
