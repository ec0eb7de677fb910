"""The parent of each fog, and the link to it."""

from __future__ import annotations

import networkx as nx

from fogsim.scenario.model import Scenario


def assign_parents(scenario: Scenario) -> dict[int, int]:
    """Return the parent's index by the child's. Children form consecutive blocks whose sizes differ by at most 1."""
    parents: dict[int, int] = {}
    for group in scenario.fogs:
        if group.parent is not None:
            children, candidates = scenario.get_fog_indices(group.name), scenario.get_fog_indices(group.parent)
            for offset, child in enumerate(children):
                parents[child] = candidates[offset * len(candidates) // len(children)]
    return parents


def add_uplinks(backbone: nx.Graph[int], scenario: Scenario, parents: dict[int, int]) -> None:
    """Link each fog to its parent. If the topology links the two already, `uplink` overrides that link's values."""
    for group in scenario.fogs:
        if group.parent is not None:
            values = group.uplink.model_dump(exclude_none=True) if group.uplink else {}
            for child in scenario.get_fog_indices(group.name):
                backbone.add_edge(child, parents[child], **values)


def list_block_notices(scenario: Scenario) -> list[str]:
    """Return a notice for each group whose fogs do not divide equally among their parents."""
    notices = []
    for group in scenario.fogs:
        if group.parent is not None and (child_count := scenario.get_group_size(group)):
            parent_count = len(scenario.get_fog_indices(group.parent))
            block_size, remainder = divmod(child_count, parent_count)
            if remainder:
                notices.append(
                    f"fogs.{group.name}: {child_count} fogs do not divide equally among the {parent_count} of "
                    f"'{group.parent}', so each parent has {block_size} or {block_size + 1}"
                )
    return notices
