"""The result of a sweep."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fogsim.errors import ResultsError, format_suggestion
from fogsim.results import statistics
from fogsim.results.glossary import MAIN_METRICS, UNSTABLE, get_metric_range, sort_metrics
from fogsim.results.run import Run, ScenarioMigration, load_run
from fogsim.results.study_store import Record, Records, read_journal, read_manifest

# One deep fade can dominate the mean of these metrics, so they are compared by medians.
HEAVY_TAILED_METRICS = ("normalized_delay", "cell_delay_mean")
_RANGE_TOLERANCE = 1e-9
_ESTIMATE_COLUMNS = list(statistics.Estimate._fields)


class VariedKey(NamedTuple):
    """A swept key."""

    name: str
    values: list[Any]  # As in the tables: all numbers, in `unit`, or all text.
    texts: list[str]  # Formatted for display.
    unit: str
    follows: str | None  # The key that it varies in lockstep with.
    policies: list[str] | None  # If the values are policies, their names without labels or parameters.

    def format_value(self, value: Any) -> str:
        return self.texts[self.values.index(value)]

    def find_value(self, requested: Any) -> Any:
        """Return the table value for `requested`, which is that value or its text. Raises ResultsError otherwise."""
        requested = str(requested).lower() if isinstance(requested, bool) else requested
        for candidates in (self.values, self.texts):
            if requested in candidates:
                return self.values[candidates.index(requested)]
        raise ResultsError(
            f"{self.name} is never '{requested}' in this study; {format_suggestion(requested, self.texts)}"
        )


class Study:
    """The runs of a sweep and statistics over their seeds, as `fogsim.sweep` and `fogsim.load` return them.

    Attributes:
        keys: The names of the varied keys.
        seeds: The seeds of each combination of values.
        against: The baseline policy of `compare`.
        directory: The sweep directory, or None if the sweep is not stored.
    """

    def __init__(
        self,
        manifest: dict[str, Any],
        records: Records,
        directory: Path | None = None,
        *,
        render_html: Callable[[Study], str] | None = None,
        migrate_scenario: ScenarioMigration = dict,
    ) -> None:
        self._render_html, self._migrate_scenario = render_html, migrate_scenario
        self.manifest, self.directory, self._records = manifest, directory, records
        self.varied = {key["name"]: VariedKey(*(key[field] for field in VariedKey._fields)) for key in manifest["keys"]}
        self.keys = list(self.varied)
        self.seeds: list[int] = manifest["seeds"]
        self.policy_key = next((key.name for key in self.varied.values() if key.policies), None)
        self.against: str | None = manifest["against"]

    def __repr__(self) -> str:
        return f"<Study of {', '.join(self.keys) or 'one scenario'}: {len(self.runs)} runs, {len(self.seeds)} seeds>"

    def _repr_html_(self) -> str | None:
        return self._render_html(self) if self._render_html else None

    def _iter_runs(self) -> Iterator[tuple[int, dict[str, Any], Record]]:
        """Yield each run's combination index, parameters and record. The record is empty if it has not run."""
        for index, combination in enumerate(self.manifest["combinations"]):
            for seed in self.seeds:
                record = self._records.get((combination["fingerprint"], seed), {})
                yield index, self._parameters[index] | {"seed": seed}, record

    @cached_property
    def _parameters(self) -> list[dict[str, Any]]:
        return [
            {
                key.name: key.values[value_index]
                for key, value_index in zip(self.varied.values(), item["picks"], strict=True)
            }
            for item in self.manifest["combinations"]
        ]

    @cached_property
    def _finished_runs(self) -> list[tuple[int, dict[str, Any], Record]]:
        return [run for run in self._iter_runs() if "metrics" in run[2]]

    @cached_property
    def metrics(self) -> list[str]:
        """The name of every metric that at least one run has."""
        names = dict.fromkeys((name for *_, record in self._finished_runs for name in record["metrics"]), 0.0)
        return [name for name in sort_metrics(names) if name not in (*self.keys, "seed", "seeds", UNSTABLE)]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per finished run: the varied keys, `seed`, `unstable` and the metrics."""
        rows = [
            record["metrics"] | parameters | {UNSTABLE: _is_unstable(record)}
            for _, parameters, record in self._finished_runs
        ]
        return pd.DataFrame(rows, columns=[*self.keys, "seed", UNSTABLE, *self.metrics]).astype({UNSTABLE: bool})

    @cached_property
    def unstable_counts(self) -> np.ndarray[Any, Any]:
        """The number of unstable runs of each combination."""
        return np.bincount(self._sample_indices[0][self.runs[UNSTABLE]], minlength=len(self._parameters))

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row per run that raised: the varied keys, `seed`, `error` and `traceback`."""
        rows = [record | parameters for _, parameters, record in self._iter_runs() if "error" in record]
        return pd.DataFrame(rows, columns=[*self.keys, "seed", "error", "traceback"])

    @cached_property
    def missing(self) -> int:
        """The number of runs that an interrupted sweep has not finished."""
        return sum(not record for *_, record in self._iter_runs())

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row per run and training episode of a cell, with its `normalized_delay` and the run's `unstable`."""
        rows = [
            (*parameters.values(), episode, value, _is_unstable(record))
            for _, parameters, record in self._finished_runs
            for episode, value in enumerate(record["curve"], 1)
        ]
        return pd.DataFrame(rows, columns=[*self.keys, "seed", "episode", "normalized_delay", UNSTABLE])

    @property
    def main_metrics(self) -> list[str]:
        """The metrics that tables and figures show."""
        names = list(self.manifest["metrics"] or MAIN_METRICS)
        if any(name.startswith(("delay_", "response_")) for name in names):
            names.append("blocking")  # Dropping tasks improves delay.
        return [name for name in dict.fromkeys(names) if name in self.metrics and self.runs[name].notna().any()]

    @property
    def notices(self) -> list[str]:
        """Warnings about the results, such as unstable queues and missing runs."""
        notices_by_prefix: dict[str, list[tuple[dict[str, Any], str]]] = {}
        for _, parameters, record in self._finished_runs:
            for notice in record["notices"]:
                notices_by_prefix.setdefault(notice.partition(":")[0], []).append((parameters, notice))
        notices = [
            f"{len(runs):,} of the runs, such as {self.format_parameters(runs[0][0])}: {runs[0][1]}"
            for runs in notices_by_prefix.values()
        ]
        if absent_count := self.missing + len(self.failures):
            notices.append(
                f"{absent_count:,} of {absent_count + len(self.runs):,} runs are missing or failed, and are left out"
            )
        for name in self.manifest["metrics"]:
            if self.metrics and name not in self.metrics:
                notices.append(f"no run has the metric '{name}'; {format_suggestion(name, self.metrics)}")
        return notices

    def format_parameters(self, parameters: Mapping[Any, Any]) -> str:
        """Format the varied keys and the seed in `parameters` as a list of `key=value`."""
        assignments = [
            f"{key.name}={key.format_value(parameters[key.name])}"
            for key in self.varied.values()
            if key.name in parameters
        ]
        return ", ".join(assignments + ([f"seed={parameters['seed']}"] if "seed" in parameters else []))

    def get_statistic(self, metric: str) -> str:
        """Return `median` or `mean`: the statistic over seeds that `estimates` and `compare` use for `metric`."""
        return "median" if metric in HEAVY_TAILED_METRICS else "mean"

    def _get_samples(self, metric: str) -> np.ndarray[Any, Any]:
        """Return the values of `metric`, with a row per combination and a column per seed."""
        if metric not in self.metrics:
            raise ResultsError(f"this study has no metric '{metric}'; {format_suggestion(metric, self.metrics)}")
        samples = np.full((len(self._parameters), len(self.seeds)), np.nan)
        samples[self._sample_indices] = self.runs[metric].to_numpy(float)
        return samples

    @cached_property
    def _sample_indices(self) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        rows = np.array([index for index, *_ in self._finished_runs], dtype=int)
        return rows, pd.Index(self.seeds).get_indexer(pd.Index(self.runs["seed"]))

    @cached_property
    def _combinations(self) -> pd.DataFrame:
        return pd.DataFrame(self._parameters, columns=self.keys)

    def estimates(self, metric: str, statistic: str | None = None) -> pd.DataFrame:
        """Return a row per combination: the varied keys, `seeds`, `value`, its 95% interval and `unstable`.

        The interval is in the columns `low` and `high`.

        Args:
            metric: The name of the metric.
            statistic: `mean` or `median`. The default is the median only for a heavy-tailed metric.

        Raises:
            ResultsError: `metric` or `statistic` is unknown.
        """
        intervals = {"mean": statistics.compute_mean_interval, "median": statistics.compute_median_interval}
        if (statistic := statistic or self.get_statistic(metric)) not in intervals:
            raise ResultsError(f"unknown statistic '{statistic}'; {format_suggestion(statistic, intervals)}")
        rows = [
            intervals[statistic](samples).clip_interval(*value_range)
            for samples, value_range in zip(self._get_samples(metric), self._get_ranges(metric), strict=True)
        ]
        return self._combinations.join(
            pd.DataFrame(rows, columns=_ESTIMATE_COLUMNS).assign(unstable=self.unstable_counts > 0)
        )

    def _get_ranges(self, metric: str) -> list[tuple[float, float]]:
        """Return the least and greatest possible value of `metric` in each combination."""
        minimum, maximum = get_metric_range(metric)
        if not self.runs[metric].dropna().between(minimum - _RANGE_TOLERANCE, maximum + _RANGE_TOLERANCE).all():
            minimum, maximum = -np.inf, np.inf  # In a sweep stored by 0.1.0, a policy's metric can have this name.
        maxima = {
            index: record.get("upper_bounds", {}).get(metric, maximum) for index, _, record in self._finished_runs
        }
        return [(minimum, maxima.get(index, maximum)) for index in range(len(self._parameters))]

    def summary(self, metrics: Sequence[str] | None = None) -> pd.DataFrame:
        """Return a row per combination, with each metric's mean and its 95% interval from `_low` to `_high`.

        `unstable` is true if any of its runs is. A heavy-tailed metric has `_median`, `_median_low` and `_median_high`.

        Args:
            metrics: The names of the metrics; by default all.

        Raises:
            ResultsError: A metric is unknown.
        """
        columns: dict[str, Any] = {"seeds": np.bincount(self._sample_indices[0], minlength=len(self._parameters))}
        columns[UNSTABLE] = self.unstable_counts > 0
        for metric in self.metrics if metrics is None else metrics:
            for statistic in dict.fromkeys(("mean", self.get_statistic(metric))):
                name, table = metric + "_median" * (statistic == "median"), self.estimates(metric, statistic)
                columns |= {name: table["value"], f"{name}_low": table["low"], f"{name}_high": table["high"]}
        return self._combinations.join(pd.DataFrame(columns))

    def compare(
        self, against: Any = None, metrics: Sequence[str] | None = None, key: str | None = None
    ) -> pd.DataFrame:
        """Return the differences of each policy, or each value of `key`, from a baseline, paired by seed.

        A row has the varied keys, `against`, `metric`, `seeds`, `difference`, `low`, `high` and `p`. `p_holm` is
        adjusted for all comparisons of its metric, and `significant` is true if it is below 0.05. `unstable` is true if
        any run on either side is.

        Args:
            against: The baseline value; by default the sweep's baseline policy, or the first value of `key`.
            metrics: The names of the metrics; by default `main_metrics`.
            key: The varied key whose values are compared; by default the policy.

        Raises:
            ResultsError: `key` is not varied, `against` is not one of its values, or a metric is unknown.
        """
        key = key or self.policy_key
        if key not in self.varied:
            raise ResultsError(f"this study does not vary {key or 'the policy'}, so there is nothing to compare")
        varied = self.varied[key]
        if against is None:
            against = self.against if key == self.policy_key else varied.values[0]
        against = varied.find_value(against)
        pairs = self._list_pairs(varied, against)
        rows, unstable = [], []
        for metric in self.main_metrics if metrics is None else metrics:
            samples, by_median = self._get_samples(metric), self.get_statistic(metric) == "median"
            compute_interval = statistics.compute_median_interval if by_median else statistics.compute_mean_interval
            differences = [samples[index] - samples[baseline] for index, baseline in pairs]
            p_values = [
                (statistics.run_sign_test if by_median else statistics.run_t_test)(item) for item in differences
            ]
            ranges = self._get_ranges(metric)
            for (index, baseline), pair_differences, *tests in zip(
                pairs, differences, p_values, statistics.adjust_holm(p_values), strict=True
            ):
                (own_min, own_max), (baseline_min, baseline_max) = ranges[index], ranges[baseline]
                estimate = compute_interval(pair_differences).clip_interval(
                    own_min - baseline_max, own_max - baseline_min
                )
                rows.append((*self._parameters[index].values(), against, metric, *estimate, *tests))
                unstable.append(self.unstable_counts[index] + self.unstable_counts[baseline] > 0)
        columns = [*self.keys, "against", "metric", "seeds", "difference", "low", "high", "p", "p_holm"]
        table = pd.DataFrame(rows, columns=columns)
        return table.assign(
            significant=table["p_holm"] < 1 - statistics.CONFIDENCE_LEVEL, unstable=np.array(unstable, bool)
        )

    def resolve_values(self, where: Mapping[str, Any] | None) -> dict[str, Any]:
        """Return `where` with its values as in the tables. Raises ResultsError for an unknown key or value."""
        for name in (where or {}).keys() - self.keys:
            raise ResultsError(f"this study does not vary '{name}'; {format_suggestion(name, self.keys)}")
        return {name: self.varied[name].find_value(value) for name, value in (where or {}).items()}

    def list_independent_keys(self, *names: str | None) -> list[str]:
        """Return the varied keys that vary independently of the keys in `names`."""
        independent_keys = {self.varied[name].follows or name for name in names if name}
        return [key.name for key in self.varied.values() if (key.follows or key.name) not in independent_keys]

    def _list_pairs(self, varied: VariedKey, against: Any) -> list[tuple[int, int]]:
        other_keys = self.list_independent_keys(varied.name)
        settings = [tuple(item[name] for name in other_keys) for item in self._parameters]
        is_baseline = [item[varied.name] == against for item in self._parameters]
        baseline_indices = {setting: index for index, setting in enumerate(settings) if is_baseline[index]}
        return [(index, baseline_indices[setting]) for index, setting in enumerate(settings) if not is_baseline[index]]

    def trace(self, where: Mapping[str, Any] | None = None, seed: int | None = None) -> Run:
        """Load one run of a sweep that stored its traces.

        Args:
            where: The value of each varied key, as in `runs`.
            seed: The run's seed; by default the first.

        Raises:
            ResultsError: The arguments do not match exactly one run, or its trace was not stored.
        """
        requested = self.resolve_values(where) | {"seed": self.seeds[0] if seed is None else seed}
        matches = [record for _, parameters, record in self._finished_runs if requested.items() <= parameters.items()]
        if len(matches) != 1:
            raise ResultsError(
                f"{len(matches)} runs match {requested}; give one value for each of {', '.join(self.keys)}"
            )
        if not (self.directory and matches[0].get("trace")):
            raise ResultsError("this run's trace was not kept; sweep again with --keep-traces")
        return load_run(self.directory / matches[0]["trace"], self._migrate_scenario)


def _is_unstable(record: Record) -> bool:
    return any(notice.startswith(f"{UNSTABLE}:") for notice in record["notices"])


def load_study(directory: str | Path, create_study: Callable[..., Study] = Study) -> Study:
    """Open a finished or unfinished sweep. `create_study` takes the positional arguments of `Study`."""
    manifest = read_manifest(Path(directory))
    try:
        records, _ = read_journal(Path(directory), {item["fingerprint"] for item in manifest["combinations"]})
        return create_study(manifest, records, Path(directory).absolute())
    except (KeyError, TypeError):
        raise ResultsError(f"the description of the sweep in {directory} is damaged; run the sweep again") from None
