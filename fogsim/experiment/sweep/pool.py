"""Submits a sweep's jobs to workers, and recovers from worker crashes."""

import hashlib
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import loky

from fogsim.errors import FogsimError
from fogsim.experiment.sweep.worker import Job, execute_job
from fogsim.extras import import_optional_module
from fogsim.results.study_store import Record

_MAX_JOBS_IN_FLIGHT = 2000  # For an executor of unknown size, which may be a cluster that grows with its queue.
_MAX_BYTES_IN_FLIGHT = 200_000_000  # The total size of the input files in transit to workers.
_INPUT_CHANGED = "an input file has changed since the sweep began; run the sweep again"
_WORKER_DIED = "its worker died, also when it ran alone: it crashed, or ran out of memory"

JobResult = tuple[Job, Record]


def run_in_process(jobs: Iterable[Job]) -> Generator[JobResult]:
    for job in jobs:
        yield job, execute_job(job) or job.make_failure_record(FogsimError(_INPUT_CHANGED))


def run_on_executor(jobs: Iterable[Job], executor: Executor) -> Generator[JobResult]:
    """Dask fails every job that was assigned to a dead worker. Bisect those jobs to isolate the ones that crash."""
    batches: list[tuple[Iterable[Job], bool]] = [(jobs, False)]
    while batches:
        batch, is_single_job = batches.pop()
        lost_jobs: list[Job] = []
        interrupted_jobs: list[Job] = []
        for job, record in _submit_jobs(iter(batch), executor, _MAX_JOBS_IN_FLIGHT, lost_jobs):
            if record.get("error") == _WORKER_DIED and not is_single_job:
                interrupted_jobs.append(replace(job, attempt=job.attempt + 1, contents=None))
            else:
                yield job, record
        if lost_jobs:
            raise FogsimError("the executor has lost its workers; run the sweep again to make the missing runs")
        middle = len(interrupted_jobs) // 2
        batches += [(half, len(half) == 1) for half in (interrupted_jobs[middle:], interrupted_jobs[:middle]) if half]


def run_on_process_pool(jobs: Iterable[Job], worker_count: int) -> Generator[JobResult]:
    """Run `jobs` on a process pool. A crash interrupts all its jobs, so each is retried alone to isolate it."""
    pending_jobs = iter(jobs)
    while True:
        interrupted_jobs: list[Job] = []
        with _create_process_pool(worker_count) as pool:
            yield from _submit_jobs(pending_jobs, pool, 2 * worker_count, interrupted_jobs)
        if not interrupted_jobs:
            return
        retries = iter(interrupted_jobs)
        while True:
            crashed_jobs: list[Job] = []
            with _create_process_pool(1) as pool:
                yield from _submit_jobs(retries, pool, 1, crashed_jobs)
            if not crashed_jobs:
                break
            yield crashed_jobs[0], crashed_jobs[0].make_failure_record(FogsimError(_WORKER_DIED))


def _submit_jobs(
    jobs: Iterator[Job], executor: Executor, max_in_flight: int, lost_jobs: list[Job]
) -> Generator[JobResult]:
    """Keep up to `max_in_flight` jobs submitted. If `executor` breaks, append its jobs to `lost_jobs` and stop."""
    running: dict[Future[Any], Job] = {}
    completed_futures: SimpleQueue[Future[Any]] = SimpleQueue()
    contents: dict[str, bytes] = {}
    deferred_jobs: list[Job] = []  # These requested files while _MAX_BYTES_IN_FLIGHT was exceeded.
    bytes_in_flight = 0

    def submit_job(job: Job) -> None:
        try:
            future = executor.submit(execute_job, job)
        except BrokenExecutor:
            lost_jobs.append(job)
            return
        running[future] = job
        future.add_done_callback(completed_futures.put)

    try:
        while True:
            # Completed jobs are yielded before more are submitted.
            while (
                len(running) < max_in_flight
                and not (lost_jobs or deferred_jobs)
                and completed_futures.empty()
                and (job := next(jobs, None))
            ):
                submit_job(job)
            if not running:
                lost_jobs += deferred_jobs
                return
            job = running.pop(future := completed_futures.get())
            if job.contents:
                bytes_in_flight -= sum(map(len, job.contents.values()))
                while deferred_jobs:  # One more worker has the files now, so these may need none.
                    submit_job(deferred_jobs.pop())
            try:
                record = future.result()
                if record is None and bytes_in_flight > _MAX_BYTES_IN_FLIGHT:
                    deferred_jobs.append(job)
                    continue
                if record is None:
                    files = _read_files(job, contents)
                    bytes_in_flight += sum(map(len, files.values()))
                    submit_job(replace(job, contents=files))
                    continue
            except (BrokenExecutor, CancelledError):
                lost_jobs.append(job)
                continue
            except Exception as error:
                # Matched by name, since Dask is optional.
                record = job.make_failure_record(
                    FogsimError(_WORKER_DIED) if type(error).__name__ == "KilledWorker" else error
                )
            yield job, record
    finally:
        if not isinstance(executor, loky.ProcessPoolExecutor):  # Its shutdown raises on a cancelled future.
            for future in running:
                future.cancel()


def _read_files(job: Job, contents: dict[str, bytes]) -> dict[str, bytes]:
    for name, expected in job.files.items():
        if name not in contents:
            if hashlib.sha256(content := Path(name).read_bytes()).hexdigest() != expected:
                raise FogsimError(_INPUT_CHANGED)
            contents[name] = content
    return {name: contents[name] for name in job.files}


@contextmanager
def _create_process_pool(worker_count: int) -> Iterator[Executor]:
    # There is one worker per core, so threads of numerical libraries would oversubscribe the CPU.
    thread_limits = {name: os.environ.get(name, "1") for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")}
    # loky restarts a worker whose memory has grown, as in any large run. No job is lost.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs", UserWarning)
    pool = loky.ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),), env=thread_limits
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit when the process `parent_pid` has terminated."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def monitor_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=monitor_parent, daemon=True).start()


@contextmanager
def connect_dask_executor(address: str, notify: Callable[[str], None]) -> Iterator[Executor]:
    """Yield an executor on the Dask scheduler at `address`. Raise FogsimError if it is unreachable."""
    distributed = import_optional_module("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FogsimError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            notify(f"the scheduler at {address} has no workers yet; waiting for some")
        yield client.get_executor(pure=False)
