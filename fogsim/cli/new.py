"""`fogsim new` and `fogsim schema`."""

import json
import re
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from fogsim.cli.arguments import OverwriteOption
from fogsim.cli.terminal import print_message
from fogsim.errors import FogsimError
from fogsim.files import write_files

_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def write_templates(
    name: Annotated[Path, typer.Argument(help="The study's name; its files are written to the working directory.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Write a commented scenario and an example policy file."""
    stem = re.sub(r"\.ya?ml$", "", name.name)
    if not re.fullmatch(r"\w[\w. -]*", stem):
        raise FogsimError(f"'{name}' cannot name a study; use letters, digits, - and _")
    scenario_path, policy_path = name.with_name(f"{stem}.yaml"), name.with_name(f"{stem}_policy.py")
    contents = {
        scenario_path: Template((_TEMPLATE_DIRECTORY / "scenario.yaml").read_text("utf-8")).safe_substitute(name=stem),
        policy_path: (_TEMPLATE_DIRECTORY / "policy.py").read_text("utf-8"),
        name.with_name(f"{stem}.schema.json"): _format_schema(),
    }
    write_files({path: text.encode() for path, text in contents.items()}, overwrite=overwrite)
    print_message(f"Wrote {', '.join(map(str, contents))}. Next: fogsim run {scenario_path}")


def print_schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    print(_format_schema())


def _format_schema() -> str:
    from fogsim.scenario.loading.json_schema import build_json_schema

    return json.dumps(build_json_schema(), indent=1)
