"""Parses YAML text into a document."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from fogsim.errors import Problem, ScenarioError
from fogsim.importers.quantities import ParsedFloat, ParsedInt
from fogsim.importers.text import DEPTH_LIMIT_MESSAGE, MAX_DEPTH
from fogsim.scenario.loading.document import (
    Key,
    LocatedList,
    LocatedMapping,
    SourceLocation,
    normalize_key,
    resolve_string,
)

MAX_VALUES = 200_000  # After aliases are expanded.


class YamlReader:
    """Parses one text. Recoverable errors are appended to `problems`."""

    def __init__(
        self, location: SourceLocation, base_directory: Path, problems: list[Problem], has_line_numbers: bool = True
    ) -> None:
        self.location, self.base_directory, self.problems, self.has_line_numbers = (
            location,
            base_directory,
            problems,
            has_line_numbers,
        )
        self.yaml = YAML(typ="safe", pure=True)
        self.yaml.max_depth = MAX_DEPTH
        self.value_count = 0

    def read(self, text: str, key: Key = ()) -> Any:
        text = text.replace("\u00a0", " ")  # Text copied from a web page has no-break spaces.
        try:
            node = self.yaml.compose(text)
        except MaxDepthExceededError:
            raise ScenarioError(self.location.make_problem(DEPTH_LIMIT_MESSAGE)) from None
        except MarkedYAMLError as error:
            raise ScenarioError(self._make_syntax_problem(error, text)) from None
        except (YAMLError, AssertionError) as error:  # ruamel asserts on an unknown %YAML version.
            raise ScenarioError(self.location.make_problem(f"not YAML text: {str(error).splitlines()[0]}")) from None
        return None if node is None else self._convert_node(node, key)

    def _make_syntax_problem(self, error: MarkedYAMLError, text: str) -> Problem:
        line = error.problem_mark.line
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        if "\t" in "".join(text.splitlines()[line : line + 1]):
            hint = "use spaces, not tabs"
        elif error.context_mark and "flow" in error.context:
            hint = f"close the bracket opened on line {error.context_mark.line + 1}"
        else:
            hint = "check the indentation, and that each line is 'key: value' or starts with # as a comment"
        return self._get_line_location(line).make_problem(f"not valid YAML ({cause}); {hint}")

    def _get_line_location(self, line: int) -> SourceLocation:
        return SourceLocation(self.location.source, line + 1 if self.has_line_numbers else None, self.location.layer)

    def _add_error(self, node: Node, key: Key, cause: str) -> None:
        self.problems.append(self._get_line_location(node.start_mark.line).make_problem(cause, ".".join(map(str, key))))

    def _convert_node(self, node: Node, key: Key) -> Any:
        self.value_count += 1
        if self.value_count > MAX_VALUES:
            raise ScenarioError(
                self.location.make_problem(f"more than the limit of {MAX_VALUES:,} values, aliases included")
            )
        if len(key) > MAX_DEPTH:
            raise ScenarioError(self._get_line_location(node.start_mark.line).make_problem(DEPTH_LIMIT_MESSAGE))
        if isinstance(node, MappingNode):
            return self._convert_mapping(node, key)
        if isinstance(node, SequenceNode):
            items = LocatedList()
            for index, item in enumerate(node.value):
                if index and _is_split_number(node.value[index - 1], item) and item.tag.endswith("str"):
                    self._add_decimal_comma_error(node.value[index - 1], item, key)
                items.add_item(self._convert_node(item, (*key, index)), self._get_line_location(item.start_mark.line))
            return items
        return self._convert_scalar(node, key)

    def _convert_mapping(self, node: MappingNode, key: Key) -> LocatedMapping:
        mapping = LocatedMapping(self._get_line_location(node.start_mark.line))
        merge_nodes: list[Node] = []
        previous = None
        for name_node, value in node.value:
            name = normalize_key(name_node.value, key) if isinstance(name_node, ScalarNode) else None
            if name is None:
                self._add_error(name_node, key, "a key must be a word")
            elif name == "<<":
                merge_nodes += value.value if isinstance(value, SequenceNode) else [value]
            elif previous and _is_split_number(previous, name_node):
                self._add_decimal_comma_error(previous, name_node, key)
            elif name in mapping:
                line = mapping.locations[name].line
                self._add_error(
                    name_node, (*key, name), f"duplicate key{f', first on line {line}' if line else ''}; keep one"
                )
            else:
                mapping.set_entry(
                    name, self._convert_node(value, (*key, name)), self._get_line_location(name_node.start_mark.line)
                )
            previous = value
        for other in merge_nodes:
            base = self._convert_node(
                other, (*key, 0)
            )  # One level down, so that a loop of merges reaches the depth limit.
            if not isinstance(base, LocatedMapping):
                self._add_error(other, key, "<< takes an alias of a section")
                continue
            for name in [name for name in base if name not in mapping]:
                mapping.set_entry(name, base[name], base.locations[name])
        return mapping

    def _add_decimal_comma_error(self, integer_part: Node, fraction_part: Node, key: Key) -> None:
        number = f"{integer_part.value},{fraction_part.value}"
        hint = f"write {integer_part.value}.{fraction_part.value}, or put a space after the comma"
        self._add_error(fraction_part, key, f"'{number}' looks like a decimal comma; {hint}")

    def _convert_scalar(self, node: Node, key: Key) -> Any:
        kind = str(node.tag).rpartition(":")[2]
        if kind in ("str", "timestamp", "value"):
            return resolve_string(node.value, key, self.base_directory)
        try:
            if kind in ("int", "float", "bool", "null"):
                value = self.yaml.constructor.construct_object(node)
                return ParsedInt(value) if kind == "int" else ParsedFloat(value) if kind == "float" else value
        except (ValueError, KeyError):
            kind = f"{kind} '{node.value[:20]}'"
        self._add_error(node, key, f"cannot read this {kind}; write plain text or a number, with no YAML tag")
        return None


def _is_split_number(before: Node, after: Node) -> bool:
    """Return whether YAML has split a value such as `1,5 s` at the comma."""
    is_adjacent = before.end_mark.index + 1 == after.start_mark.index and before.end_mark.line == after.start_mark.line
    return bool(
        is_adjacent and str(before.tag).endswith("int") and isinstance(after, ScalarNode) and after.value[:1].isdigit()
    )
