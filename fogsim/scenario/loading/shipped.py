"""The scenario files that are distributed with fogsim."""

from pathlib import Path


def list_shipped_scenarios() -> dict[str, Path]:
    package = Path(__file__).parents[2]
    # The directory is inside the package in a wheel, and next to it in a checkout.
    directory = package / "scenarios" if (package / "scenarios").is_dir() else package.parent / "scenarios"
    return {path.stem: path for path in sorted(directory.glob("*.yaml"))}
