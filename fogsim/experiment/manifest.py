"""Builds a run's manifest: the versions, scenario and input digests that reproduce it."""

import hashlib
from typing import Any

import numpy as np

import fogsim
from fogsim.importers.text import compute_file_digest
from fogsim.policies.registry import BUILT_IN, get_policy_source
from fogsim.scenario.loading.loader import list_scenario_files
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.policy import PolicySpec
from fogsim.scenario.user_modules import get_import_log


def list_policy_specs(scenario: Scenario) -> list[PolicySpec]:
    return [scenario.policy] * bool(scenario.fogs) + [cell.policy for cell in scenario.cells]


def hash_policy_source(spec: PolicySpec) -> str | None:
    source = get_policy_source(spec)
    return source and hashlib.sha256(source.encode()).hexdigest()


def _get_module_digests(scenario: Scenario) -> dict[str, str]:
    """Return the user modules that fogsim has imported in this process. A rerun checks those that its code imports."""
    has_user_code = any(spec.name not in BUILT_IN for spec in list_policy_specs(scenario)) or any(
        path.suffix == ".py" for path in scenario.files
    )
    return {file: value for file, value in dict(get_import_log().digests).items() if value and has_user_code}


def build_manifest(scenario: Scenario) -> dict[str, Any]:
    return {
        "kind": "run",
        "fogsim_version": fogsim.__version__,
        "numpy_version": np.__version__,  # Its random streams may change between versions.
        "seed": scenario.seed,
        "scenario": serialize_scenario(scenario),
        "inputs": {str(path): compute_file_digest(path) for path in scenario.files},
        "user_modules": _get_module_digests(scenario),
        "scenario_files": list_scenario_files(scenario),
        "policy_source": {spec.name: hash_policy_source(spec) for spec in list_policy_specs(scenario)},
    }
