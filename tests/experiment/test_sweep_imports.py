"""A sweep's stored runs depend on every user module that a policy or a queue discipline imports."""

import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from sweeps import IMPORT_STYLES, TINY_SCENARIO, pop_started_pids, write_importing_policy, write_module

import fogsim
from fogsim.experiment.sweep.plan import plan_sweep


def sweep_cloud_share(policy="policies/mine.py:Mine", jobs=1, **arguments):
    study = fogsim.sweep(TINY_SCENARIO, policy=policy, out="study", jobs=jobs, **arguments)
    assert study.failures["error"].tolist() == []
    assert fogsim.load("study").runs.equals(study.runs)
    return study.runs["cloud_share"].tolist()


@pytest.fixture(autouse=True)
def enable_bytecode_cache(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


@pytest.mark.parametrize("in_hook", [False, True])
@pytest.mark.parametrize("style", IMPORT_STYLES)
def test_only_imported_module_edit_invalidates_cache(project, style, in_hook):
    file = write_importing_policy(style, in_hook)
    for use_cloud, run_count in [(0, 2), (0, 0), (1, 2), (1, 0), (0, 0)]:
        write_module(file, use_cloud)
        Path("policies/unrelated.py").write_text(f"RUN_COUNT = {run_count}")
        assert sweep_cloud_share(seeds=2) == [use_cloud] * 2
        assert len(pop_started_pids()) == run_count


@pytest.mark.parametrize("in_hook", [False, True])
@pytest.mark.parametrize("style", IMPORT_STYLES)
def test_single_run_uses_edited_module(project, style, in_hook):
    file = write_importing_policy(style, in_hook)
    for use_cloud in (0, 1):
        write_module(file, use_cloud)
        assert fogsim.run(TINY_SCENARIO, policy="policies/mine.py:Mine").metrics["cloud_share"] == use_cloud


def test_local_workers_use_edited_module(project):
    file = write_importing_policy("sys.path", in_hook=True)
    for use_cloud in (0, 1):
        write_module(file, use_cloud)
        assert sweep_cloud_share(jobs=2) == [use_cloud]


def test_new_module_invalidates_cache(project):
    statement = "settings = import_module('local' if find_spec('local') else 'defaults')"
    write_importing_policy("sibling", in_hook=True, statement=statement)
    write_module("policies/defaults.py", 0)
    assert sweep_cloud_share() == [0]
    write_module("policies/local.py", 1)
    assert sweep_cloud_share() == [1]


def test_failed_rerun_hides_outdated_run(project):
    file = write_importing_policy("sibling", in_hook=True)
    write_module(file, 0)
    sweep_cloud_share()
    write_module(file, "1 / 0")
    fogsim.sweep(TINY_SCENARIO, policy="policies/mine.py:Mine", out="study", jobs=1)
    assert fogsim.load("study").runs.empty and "ZeroDivisionError" in fogsim.load("study").failures["error"][0]


def test_copied_project_uses_own_modules(project, monkeypatch, tmp_path_factory):
    file = write_importing_policy("sys.path", in_hook=True)
    write_module(file, 0)
    assert sweep_cloud_share() == [0] and len(pop_started_pids()) == 1
    monkeypatch.chdir(shutil.copytree(project, tmp_path_factory.mktemp("copy") / "project"))
    assert sweep_cloud_share() == [0] and pop_started_pids() == []
    write_module(file, 1)
    assert sweep_cloud_share() == [1]


@pytest.mark.parametrize("in_hook", [False, True])
@pytest.mark.parametrize("style", ["sibling", "sys.path"])
def test_same_name_modules_are_isolated_per_policy(project, style, in_hook):
    write_module(write_importing_policy(style, in_hook), 0)
    shutil.copytree("policies", "other/policies")
    write_module(Path("other", IMPORT_STYLES[style][0]), 1)
    policies = ["policies/mine.py:Mine", "other/policies/mine.py:Mine"]
    assert sweep_cloud_share(None, vary={"policy": policies}, seeds=2) == [0, 0, 1, 1]
    if style == "sibling" or not in_hook:  # Outside a sweep, hooks share the process's sys.path.
        assert [fogsim.run(TINY_SCENARIO, policy=policy).metrics["cloud_share"] for policy in policies * 2] == [
            0,
            1,
            0,
            1,
        ]


def test_editable_install_edit_invalidates_cache(project, monkeypatch):
    class EditableFinder:
        """The finder of a setuptools editable install."""

        def find_spec(self, name, path, target=None):
            if name == "lab":
                return importlib.util.spec_from_file_location(name, project / "policies/__init__.py")
            return None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, EditableFinder()])
    write_importing_policy("sibling", in_hook=True, statement="from . import settings")
    Path("policies/__init__.py").touch()
    for use_cloud in (0, 1):
        write_module("policies/settings.py", use_cloud)
        assert sweep_cloud_share("lab.mine:Mine") == [use_cloud]


def test_caller_module_edit_invalidates_cache(project, monkeypatch):
    class ConfiguredPolicy(fogsim.Policy):
        def at_device(self, decision):
            return decision.cloud if importlib.import_module("caller_settings").USE_CLOUD else decision.fogs[0]

    write_module("caller_settings.py", 0)
    monkeypatch.syspath_prepend(project)
    callers_module = importlib.import_module("caller_settings")
    assert sweep_cloud_share(ConfiguredPolicy) == [0]
    write_module("caller_settings.py", 1)
    assert sweep_cloud_share(ConfiguredPolicy) == [1]
    assert sys.modules.pop("caller_settings") is callers_module


def test_queue_discipline_import_invalidates_cache(project):
    Path("order.py").write_text("def key(task):\n    return __import__('sign').SIGN * task.runtime")
    overrides = {"apps.arrivals": {"poisson": 5}, "apps.runtime": {"exponential": 1}}
    delays = []
    for sign in ("+1", "-1"):
        Path("sign.py").write_text(f"SIGN = {sign}")
        os.utime("sign.py", (0, 0))
        study = fogsim.sweep(
            TINY_SCENARIO, overrides=overrides | {"fogs.queue.discipline": "order.py:key"}, out="out", jobs=1
        )
        delays += study.runs["delay_mean"].tolist()
    shortest_first = fogsim.run(TINY_SCENARIO, overrides=overrides | {"fogs.queue.discipline": "shortest-first"})
    assert delays[0] == shortest_first.metrics["delay_mean"] < delays[1]


ANNOTATED_POLICY = """
import dataclasses, fogsim
@dataclasses.dataclass
class Limits:
    queued: int = 1
class Mine(fogsim.Policy):
    limits: Limits = Limits()
    def __init__(self, weight: float = 1.0) -> None: self.weight = weight
    def at_device(self, decision: fogsim.Decision): return decision.fogs[0]
"""


def test_comment_above_annotated_class_keeps_fingerprint():
    def compute_fingerprint(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        return plan_sweep(TINY_SCENARIO, overrides={"policy": namespace["Mine"]}).cases[0].fingerprint

    expected = compute_fingerprint(ANNOTATED_POLICY)
    assert compute_fingerprint("# A comment.\n" + ANNOTATED_POLICY) == expected
    assert compute_fingerprint(ANNOTATED_POLICY.replace("int = 1", "int = 2")) != expected
