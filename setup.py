"""Compiles the engine's hot modules with mypyc. With no compiler, or FOGSIM_PURE=1, the same source is interpreted."""

import ast
import json
import os
import re
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

COMPILED_MODULES = {
    "kernel": "event_queue heap time_slots",
    "records": "backlog_monitor load_monitor recorder schema",
    "resources": """activity cpu fading fair_share forecast link per_device_cpu preemptive_cpu prefix_sums
        queued_cpu queued_link queues reported_cpu shared_cpu shared_link space_shared_cpu""",
    "engine": """battery blocked_retries choice deadlines decision decision_log energy engine outages prediction router
        state subtasks task_source views""",
    "topology": "shortest_paths",
    "processes": "cell_task monitoring mobility/peers mobility/positions mobility/radio",
    "cell": "equations solver",
    "policies/fog": "candidates estimates hfco_steps plain_steps priced_steps result_time split_steps",
}
COMPILED = [f"fogsim/{package}/{name}.py" for package, names in COMPILED_MODULES.items() for name in names.split()]
PUBLIC_MODULES = "choice", "decision", "views"  # In fogsim/engine.
# A fused multiply-add would round differently from the interpreter.
GCC_FLAGS = "-ffp-contract=off", "-g0", "-fno-plt", "-finline-limit=400"


class AllOrNothingBuild(build_ext):
    """The compiled modules share one library, so a subset of them is unusable."""

    def run(self):
        try:
            super().run()
        except (BaseError, CCompilerError, OSError) as error:
            print(f"fogsim is not compiled, and runs slower: {error}", file=sys.stderr)
            for output in self.get_outputs():
                Path(output).unlink(missing_ok=True)
            self.extensions = []


def insert_docstrings(c_source):
    """Return `c_source` with the public classes' docstrings, which mypyc omits, so that help() shows them."""

    def insert_docstring(node, pattern):
        literal = json.dumps(ast.get_docstring(node) or "")
        return re.sub(pattern, lambda match: f"{match[1].replace(', /)', ')')} {literal}", c_source, count=1)

    for module in PUBLIC_MODULES:
        for node in ast.parse(Path(f"fogsim/engine/{module}.py").read_bytes()).body:
            if not isinstance(node, ast.ClassDef):
                continue
            prefix = f"{module}___{node.name}"
            c_source = insert_docstring(node, rf'(CPyType_{prefix}_template_ = \{{[^;]*?PyDoc_STR\("[^"]*")')
            for member in (member for member in node.body if isinstance(member, ast.FunctionDef)):
                method = rf'(CPyPy_{prefix}___{member.name},\n[^"\n]*PyDoc_STR\("[^"]*")'
                getter = rf"(\(getter\){prefix}_get_{member.name},\s+NULL,) NULL"
                c_source = insert_docstring(member, getter if member.decorator_list else method)
    return c_source


def mark_likely_branches(c_source):
    """Return `c_source` with a vec's index marked as likely in range; compilers otherwise expect a negative one."""
    return re.sub(r"((\w+) = \(uint64_t\)\w+ < \(uint64_t\)\w+;\s+if )\(\2\)", r"\1(likely(\2))", c_source)


def list_extensions():
    # In an editable install, compiled modules would hide later edits of their source.
    if os.environ.get("FOGSIM_PURE") or not {"bdist_wheel", "build_ext"} & set(sys.argv):
        return []
    from mypyc.build import mypycify

    checks = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]
    extensions = mypycify([*checks, *COMPILED], group_name="fogsim.kernel.compiled")
    for extension in extensions:
        if os.name != "nt":
            extension.extra_compile_args = [*extension.extra_compile_args, *GCC_FLAGS]
        for path in map(Path, extension.sources):
            if path.name.startswith("__native"):
                path.write_text(mark_likely_branches(insert_docstrings(path.read_text("utf-8"))), "utf-8")
    return extensions


setup(ext_modules=list_extensions(), cmdclass={"build_ext": AllOrNothingBuild})
