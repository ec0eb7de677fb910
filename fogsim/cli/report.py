"""`fogsim report`."""

import fogsim
from fogsim.cli.arguments import OverwriteOption
from fogsim.cli.terminal import print_message
from fogsim.cli.trace import DirectoryArgument, FromOption, ToOption


def create_report(
    directory: DirectoryArgument, start: FromOption = None, end: ToOption = None, overwrite: OverwriteOption = False
) -> None:
    """Write DIR/report.html, for a run or a sweep. --from and --to choose the window of a run's timeline."""
    from fogsim.report.html import write_report

    path = write_report(fogsim.load(directory), directory / "report.html", start=start, end=end, overwrite=overwrite)
    print_message(f"Wrote {path}")
