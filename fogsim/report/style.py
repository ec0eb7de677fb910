"""The style of all figures: a colorblind-safe palette, with markers and dashes for grayscale print."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

# Okabe and Ito's palette, without its yellow, which has too little contrast for a line.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK = COLORS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
)
GREY = "#777777"
_MARKERS = "os^DvP*X<>hp"
_DASHES = ((), (4, 1.5), (5, 1.5, 1, 1.5), (1, 1.2), (8, 2))

RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "pdf.fonttype": 42,  # Publishers reject the default, Type 3.
    "savefig.dpi": 200,
}


class Style(NamedTuple):
    color: str
    marker: str
    dashes: tuple[float, ...]


# The cycle lengths are coprime, so consecutive styles differ in every field, and all 420 are distinct.
_STYLES = [Style(COLORS[index % 7], _MARKERS[index % 12], _DASHES[index % 5]) for index in range(420)]
_POLICY_STYLE_INDICES = {
    **{"hfco": 0, "fran": 1, "cog": 2, "fsync": 3, "priced": 4, "nearest": 5, "clairvoyant": 6},
    **{"cloud-only": 19, "least-loaded": 8, "earliest-start": 9, "random": 10, "round-robin": 11, "local-only": 20},
    **{"energy-aware": 7, "exact": 13, "split": 15, "bandit": 16},
    **{"col": 0, "greedy": 1, "col-sorted": 2, "all-local": 3, "predictive": 4, "all-offload": 5, "optimal": 6},
    "coin-flip": 10,
}


def assign_styles(labels: Sequence[str], policies: Sequence[str] | None = None) -> dict[str, Style]:
    """Return a style per label. A built-in policy has the same style in every study, regardless of its label."""
    styles: dict[str, Style] = {}
    labeled_policies = list(zip(labels, policies, strict=True)) if policies else []
    for label, name in sorted(labeled_policies, key=lambda pair: pair[0] != pair[1]):  # Unlabeled first.
        if name in _POLICY_STYLE_INDICES and _STYLES[_POLICY_STYLE_INDICES[name]] not in styles.values():
            styles[label] = _STYLES[_POLICY_STYLE_INDICES[name]]
    for label in labels:
        if label not in styles:
            # Choose the style with the least used marker, color and dashes.
            colors, markers, dashes = (Counter(style[field] for style in styles.values()) for field in range(3))
            grayscale_styles = {style[1:] for style in styles.values()}
            styles[label] = min(
                _STYLES,
                key=lambda style: (
                    style[1:] in grayscale_styles,
                    markers[style.marker],
                    colors[style.color],
                    dashes[style.dashes],
                ),
            )
    return {label: styles[label] for label in labels}
