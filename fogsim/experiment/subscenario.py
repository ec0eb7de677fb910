"""Selects the fog network or one cell of a scenario, for training and the Gymnasium environments."""

from typing import Any

from pydantic import ValidationError

from fogsim.errors import FogsimError, format_suggestion
from fogsim.experiment.simulation import Simulation
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.cell import Cell
from fogsim.scenario.sections.policy import PolicySpec


def select_network(scenario: Scenario) -> Scenario:
    """Return `scenario` without its standalone cells. Hosted cells interact with the network, so they remain."""
    if not scenario.fogs:
        raise FogsimError("this scenario has no fog network, only a cell")
    return scenario.model_copy(update={"cells": tuple(scenario.hosted_cells)})


def select_cell(scenario: Scenario, name: str | None, **changes: Any) -> tuple[Scenario, Cell]:
    """Return the scenario reduced to the cell `name`, and that cell with the keys in `changes` replaced.

    `name` is optional if there is one cell. A hosted cell keeps its fog network.
    """
    cells = {cell.name: cell for cell in scenario.cells}
    if not cells:
        raise FogsimError("this scenario has no cell, only a fog network")
    if name is None and len(cells) > 1:
        raise FogsimError(f"this scenario has several cells, so cell is required; choose from {', '.join(cells)}")
    if name is not None and name not in cells:
        raise FogsimError(f"no cell is named '{name}'; {format_suggestion(name, cells)}")
    cell = cells[name] if name else scenario.cells[0]
    try:
        cell = Cell.model_validate(vars(cell) | changes) if changes else cell
    except ValidationError as error:
        raise FogsimError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if cell.host:
        return _replace_cell(select_network(scenario), cell), cell
    return scenario.model_copy(update={"cells": (cell,), "fogs": (), "devices": (), "apps": ()}), cell


def _replace_cell(scenario: Scenario, cell: Cell) -> Scenario:
    return scenario.model_copy(
        update={"cells": tuple(cell if existing.name == cell.name else existing for existing in scenario.cells)}
    )


def replace_policy(scenario: Scenario, spec: PolicySpec, seed: int, cell: Cell | None) -> Scenario:
    """Return `scenario` with `seed`, and `spec` as the policy of `cell` or the fog network, without revalidation."""
    if cell:
        return _replace_cell(scenario, cell.model_copy(update={"policy": spec})).model_copy(update={"seed": seed})
    return scenario.model_copy(update={"seed": seed, "policy": spec})


def get_policy(simulation: Simulation, cell: Cell | None) -> Any:
    """Return the policy instance of `cell`, or of the fog network if `cell` is None."""
    stations = {station.cell.name: station for station in simulation.stations}
    return stations[cell.name].policy if cell else simulation.policy
