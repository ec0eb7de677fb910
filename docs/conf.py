"""The Sphinx configuration of the manual. Build it with `sphinx-build -W docs build/docs`."""

import typer.main
from sphinx.ext.napoleon import Config, GoogleDocstring

import fogsim
from fogsim.cli.app import app

project = "fogsim"
author = copyright = "The fogsim developers"
release = fogsim.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
default_role = "code"  # Docstrings quote code with single backticks.
highlight_language = "text"
smartquotes = False

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"fogsim {release}"
html_copy_source = False
html_show_copyright = False
html_show_search_summary = False  # Summaries need fetch(), which browsers refuse for file:// URLs.


def append_command_help(sphinx, page_name, source):
    """Append the `--help` text of every command to the command reference."""
    if page_name == "reference/commands":
        for name, command in typer.main.get_command(app).commands.items():
            context = command.context_class(command, info_name=f"fogsim {name}", terminal_width=88)
            source[0] += f"\n## fogsim {name}\n\n```text\n{command.get_help(context)}\n```\n"


def convert_docstring(sphinx, object_type, name, documented_object, options, lines):
    """Convert Google style to reST. The napoleon extension would read a property's text before a colon as its type."""
    lines[:] = GoogleDocstring(lines, Config(napoleon_use_ivar=True)).lines()


def setup(sphinx):
    sphinx.connect("autodoc-process-docstring", convert_docstring)
    sphinx.connect("source-read", append_command_help)
