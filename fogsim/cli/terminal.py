"""Terminal output. User text is never interpreted as markup or control codes."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fogsim.errors import FogsimError, PolicyError
from fogsim.results.text import escape_control_characters

if TYPE_CHECKING:
    import pandas as pd

    from fogsim.results.trace.display import Explanation

_MAX_ERRORS = 50
_MAX_ROWS = 200  # On a terminal.
_SHORT_TITLES = {"transmission": "transmit", "propagation": "propagate"}  # So that a breakdown fits 80 columns.


def escape_control_codes(text: object) -> str:
    return "\n".join(map(escape_control_characters, str(text).split("\n")))


def print_message(message: str) -> None:
    """Print to standard error, which keeps standard output for results."""
    print(escape_control_codes(message), file=sys.stderr)


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print_message(f"note: {notice}")


def show_error(error: FogsimError) -> None:
    if isinstance(error, PolicyError):
        _show_user_traceback(error)
    lines = str(error).splitlines()
    for line in lines[:_MAX_ERRORS]:
        print_message(f"error: {line}")
    if lines[_MAX_ERRORS:]:
        print_message(f"error: and {len(lines) - _MAX_ERRORS} more")


def _show_user_traceback(error: BaseException) -> None:
    """Print the traceback of the user's code, without fogsim's frames."""
    while isinstance(error, PolicyError) and error.__cause__:
        error = error.__cause__
    package_directory = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(None if isinstance(error, PolicyError) else error.__traceback__)
    # Compiled modules name their files relative to the package's parent.
    if user_frames := [frame for frame in frames if not frame.filename.startswith((package_directory, "fogsim/"))]:
        print_message("Traceback (most recent call last):\n" + "".join(traceback.format_list(user_frames)).rstrip())


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], right_aligned: Sequence[int] = ()) -> None:
    """Print a table, with the column indices in `right_aligned` aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(
            Text(escape_control_codes(title)), justify="right" if index in right_aligned else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(escape_control_codes(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def show_metrics(metrics: Mapping[str, float]) -> None:
    from fogsim.results.glossary import format_metric, get_metric_definition

    rows = [(key, format_metric(key, value), get_metric_definition(key).label) for key, value in metrics.items()]
    show_table(("Metric", "Value", "Meaning"), rows, right_aligned=[1])


def show_dataframe(table: pd.DataFrame) -> None:
    from fogsim.results.trace.display import format_table

    text = format_table(table)
    numeric_columns = [index for index, dtype in enumerate(table.dtypes) if dtype.kind in "fiu"]
    titles = [_SHORT_TITLES.get(title, title).replace("_", "\n") for title in text.columns]
    show_table(titles, text.to_numpy().tolist(), right_aligned=numeric_columns)


def show_explanation(explanation: Explanation) -> None:
    print("\n".join(map(escape_control_characters, explanation.format_summary())))
    for title, table in explanation.build_tables().items():
        print(f"\n{escape_control_characters(title)}")
        show_dataframe(table)


def show_rows(tables: Iterable[pd.DataFrame], terminal_columns: Sequence[str] | None = None) -> None:
    """Print the concatenation of `tables`.

    A pipe gets every row in SI units, with tabs between the columns. A terminal gets the first rows with units, of the
    `terminal_columns`; a breakdown follows as a separate table, so that both fit the terminal's width.
    """
    import pandas as pd

    from fogsim.results.trace.display import list_nonzero_parts

    if not sys.stdout.isatty():
        for index, table in enumerate(tables):
            texts = {
                str(key): table[key].map(escape_control_characters, na_action="ignore")
                for key, dtype in table.dtypes.items()
                if dtype.kind == "O"
            }
            table.assign(**texts).to_csv(sys.stdout, sep="\t", header=not index, index=False, lineterminator="\n")
        return
    leading_tables: list[pd.DataFrame] = []
    for table in tables:
        leading_tables.append(table.head(_MAX_ROWS + 1))
        if sum(map(len, leading_tables)) > _MAX_ROWS:
            break
    rows = pd.concat(leading_tables)
    shown_rows = rows.head(_MAX_ROWS)
    show_dataframe(shown_rows[[key for key in terminal_columns or shown_rows.columns if key in shown_rows]])
    if parts := list_nonzero_parts(shown_rows):
        print("\nResponse time breakdown")
        show_dataframe(shown_rows[[shown_rows.columns[0], *parts]])
    if len(rows) > _MAX_ROWS:
        print_message(f"These are the first {_MAX_ROWS} rows. Add a filter, or get all through a pipe or --export.")
    elif rows.empty:
        print_message("No rows match these filters.")


@contextmanager
def show_progress(title: str, get_progress: Callable[[], float]) -> Iterator[None]:
    """On a terminal, show `get_progress()`, from 0 to 1, while the block runs."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    stop_event = threading.Event()
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)

        def poll_progress() -> None:
            while not stop_event.wait(0.2):
                bar.update(task, completed=get_progress(), refresh=True)

        polling_thread = threading.Thread(target=poll_progress, daemon=True)
        polling_thread.start()
        try:
            yield
        finally:
            stop_event.set()
            polling_thread.join()
