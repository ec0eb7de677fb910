"""Runs every combination of a sweep for several seeds, and stores the results."""

import logging
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import loky

from fogsim.errors import FogsimError, ResultsError
from fogsim.experiment.loading import create_study
from fogsim.experiment.scenarios import Overrides, convert_to_overrides
from fogsim.experiment.sweep import pool
from fogsim.experiment.sweep.imports import ImportChecker, select_stored_runs
from fogsim.experiment.sweep.plan import Plan, plan_sweep
from fogsim.experiment.sweep.worker import Job
from fogsim.results import study_store
from fogsim.results.run import load_run
from fogsim.results.study import Study
from fogsim.results.study_store import Record, Records, StudyWriter
from fogsim.scenario.loading.loader import Source

_MAX_REPORTED_FAILURES = 10
_log = logging.getLogger("fogsim")


def sweep(
    scenario: Source,
    *,
    vary: Overrides = None,
    together: Iterable[Any] = (),
    seeds: int | None = None,
    policy: Any = None,
    seed: int | None = None,
    overrides: Overrides = None,
    against: str | None = None,
    metrics: Sequence[str] | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    keep_traces: bool = False,
    overwrite: bool = False,
) -> Study:
    """Run every combination of the values in `vary`, for several seeds.

    The arguments are merged into the scenario's `sweep:` block. All combinations are validated before the first run.
    A run that raises an exception is logged and listed in `Study.failures`, and the sweep continues.

    Args:
        scenario: The path of a scenario file or a stored manifest, a shipped scenario's name, a dict or a `Scenario`.
        vary: Maps dotted keys to their values, as a collection or a range such as `"5..25:5"`.
        together: Keys of `vary` whose values advance in lockstep, or a list of such groups.
        seeds: The number of consecutive seeds, starting at the scenario's seed.
        policy: Replaces the fog or cell policy: a name, a dict with `name` and parameters, a class or an instance.
        seed: Replaces the scenario's seed.
        overrides: Maps dotted keys to values that apply to every run.
        against: The name or label of the baseline policy for comparisons. The default is the first policy.
        metrics: The metrics that tables and figures show. All metrics are stored regardless.
        out: The output directory. Each run is stored when it ends, and stored runs are not repeated.
            With None, nothing is written.
        jobs: The number of worker processes, by default one per core. With 1, the runs execute in this process.
        executor: A `concurrent.futures.Executor` to use instead of `jobs`, such as Dask's `client.get_executor()`.
        keep_traces: Whether to store each run's tables in `out`, for `Study.trace`.
        overwrite: Whether to replace a file in `out` that has an output's name and was not written by the sweep.

    Returns:
        The `Study` with the metrics of every run.

    Raises:
        ScenarioError: The sweep or any of its combinations is invalid.
        ResultsError: `out` is not writable, or contains files that are not part of a sweep.
        FogsimError: `jobs` is invalid or set together with `executor`, `keep_traces` is set without `out`,
            the scenario cannot be pickled, or the executor has lost its workers.
    """
    fixed_overrides = convert_to_overrides(overrides, policy, seed)
    plan = plan_sweep(
        scenario, vary=vary, together=together, seeds=seeds, overrides=fixed_overrides, against=against, metrics=metrics
    )
    study = run_plan(plan, out, jobs, executor, keep_traces, overwrite=overwrite)
    for message in (*format_failure_messages(study), *study.notices):
        _log.warning(message)
    return study


def run_plan(
    plan: Plan,
    out: str | Path | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    keep_traces: bool = False,
    notify: Callable[[str], None] = _log.warning,
    overwrite: bool = False,
) -> Study:
    """Execute the runs of `plan` that are not stored in `out`, and write its tables and figures there."""
    if jobs is not None and executor:
        raise FogsimError("set either jobs or executor, not both")
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise FogsimError(f"jobs must be a positive integer, not {jobs!r}")
    if keep_traces and out is None:
        raise FogsimError("keep_traces=True requires an output directory; set out")
    records: Records = {}
    writer, checker = None, ImportChecker()
    with ExitStack() as stack:
        if out is not None:
            writer = stack.enter_context(study_store.open_study_writer(Path(out), notify, overwrite))
            plan, records = _load_stored_runs(plan, checker, writer, notify)
        study = create_study(plan.manifest, records, writer.directory.absolute() if writer else None)
        pending_jobs = _list_missing_jobs(plan, records, writer if keep_traces else None)
        if stored_count := len({case.fingerprint for case in plan.cases}) * len(study.seeds) - len(pending_jobs):
            notify(f"{stored_count:,} runs are stored already, and {len(pending_jobs):,} are to do")
        with (
            closing(_run_jobs(pending_jobs, checker, jobs, executor)) as results,
            _show_progress(len(pending_jobs)) as advance_progress,
        ):
            trace_names = _make_trace_names(study) if keep_traces else {}
            for job, record in results:
                files = record.pop("files", {})
                if writer and job.trace and "metrics" in record:
                    record["trace"] = f"{trace_names[job.case.fingerprint]}/seed-{job.seed}"
                    _store_trace(writer, Path(job.trace), files, record["trace"])
                if writer:
                    writer.append_record(record)
                records[study_store.get_record_key(record)] = record
                advance_progress()
        if writer:
            _write_outputs(study, writer, notify)
    return study


def format_failure_messages(study: Study) -> list[str]:
    failures = study.failures
    reported = failures.head(_MAX_REPORTED_FAILURES).to_dict("records")
    remainder = [f"and {len(failures) - len(reported):,} more runs failed"] * (len(failures) > len(reported))
    return [f"the run with {study.format_parameters(row)} failed: {row['error']}" for row in reported] + remainder


def _load_stored_runs(
    plan: Plan, checker: ImportChecker, writer: StudyWriter, notify: Callable[[str], None]
) -> tuple[Plan, Records]:
    plan, records, other_count = select_stored_runs(plan, checker, writer.directory)
    writer.store_manifest(plan.manifest)
    if other_count:
        notify(
            f"{other_count:,} runs in {writer.directory} have different values, scenario, input files, "
            "policy source or fogsim build; they remain stored, but are excluded from this study"
        )
    return plan, records


def _list_missing_jobs(plan: Plan, records: Records, trace_writer: StudyWriter | None) -> list[Job]:
    """Return the jobs to run, ordered by seed, so that a partial study covers every combination."""
    cases = {case.fingerprint: case for case in plan.cases}
    return [
        Job(case, seed, str(trace_writer.temporary_directory / f"{fingerprint}-{seed}") if trace_writer else None)
        for seed in plan.manifest["seeds"]
        for fingerprint, case in cases.items()
        if "metrics" not in (record := records.get((fingerprint, seed), {}))
        or (trace_writer and not _has_trace(trace_writer.directory, record))
    ]


def _has_trace(directory: Path, record: Record) -> bool:
    try:
        return "trace" in record and bool(load_run(directory / record["trace"]))
    except ResultsError:
        return False


def _run_jobs(
    pending_jobs: list[Job], checker: ImportChecker, jobs: int | None, executor: Executor | None
) -> Generator[pool.JobResult]:
    """Run the jobs, and repeat each one whose worker lacked a user module, with that module attached."""
    if not executor and jobs != 1:
        for job in pending_jobs:
            job.case.pickle_document()  # Raises once, before any run, if it cannot be pickled.
    while pending_jobs:
        submitted, job_count, pending_jobs = map(checker.attach_modules, pending_jobs), len(pending_jobs), []
        if executor:
            results = pool.run_on_executor(submitted, executor)
        elif jobs == 1:
            results = pool.run_in_process(submitted)
        else:
            results = pool.run_on_process_pool(submitted, min(jobs or loky.cpu_count(), job_count))
        with closing(results):
            for job, record in results:
                if checker.verify_imports(job, record):
                    yield job, record
                else:
                    pending_jobs.append(job)


@contextmanager
def _show_progress(total: int) -> Iterator[Callable[[], None]]:
    """Show the completed run count and the remaining time, on a terminal or in a notebook."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "runs,", progress.TimeRemainingColumn(), "left"
    with progress.Progress(
        *columns,
        console=console,
        disable=not (total and (sys.stderr.isatty() or console.is_jupyter)),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        speed_estimate_period=float("inf"),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def _make_trace_names(study: Study) -> dict[str, str]:
    names = {}
    for combination in study.manifest["combinations"]:
        texts = [key.texts[index] for key, index in zip(study.varied.values(), combination["picks"], strict=True)]
        words = re.findall(r"[A-Za-z0-9]+(?:\.\d+)?", " ".join(texts))
        suffix = combination["fingerprint"][:12] + "".join(combination["fingerprint"].partition("-")[1:])
        names[combination["fingerprint"]] = "traces/" + f"{'-'.join(words)[:60]}-{suffix}".lstrip("-")
    return names


def _store_trace(writer: StudyWriter, temporary_directory: Path, files: dict[str, bytes], name: str) -> None:
    temporary_directory.mkdir(exist_ok=True)
    for file, content in files.items():
        (temporary_directory / Path(file).name).write_bytes(content)
    writer.move_output(temporary_directory, name)


def _write_outputs(study: Study, writer: StudyWriter, notify: Callable[[str], None]) -> None:
    from fogsim.report.study_files import write_study

    temporary_directory = writer.temporary_directory / "outputs"
    write_study(study, temporary_directory, notify)
    writer.store_outputs(study.manifest, temporary_directory)
