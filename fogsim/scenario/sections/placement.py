"""The positions of nodes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, SerializerFunctionWrapHandler, model_serializer, model_validator

from fogsim.importers.columns import ColumnMappingValidator, FieldMapping, UnitMappingValidator
from fogsim.importers.quantities import Coordinate, Metres, Positive, Signed
from fogsim.importers.sites import PLACEMENT_FIELDS, Sites, read_sites
from fogsim.importers.table import Floats
from fogsim.importers.validation import KeyedError, make_choice_validator
from fogsim.scenario.sections.section import AlsoAccepts, OneOf, Section

PLACEMENT_RULES = ("uniform", "grid", "around-fogs")


class Area(Section):
    width: Annotated[Metres, Positive] = 500.0
    height: Annotated[Metres, Positive] = 500.0


class Position(Section):
    """A point in metres, written `[x, y]`, or on the globe."""

    x: Coordinate | None = None
    y: Coordinate | None = None
    latitude: Annotated[Signed, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[Signed, Field(ge=-180, le=180)] | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and len(value) != 2:
            raise ValueError(f"a position has 2 values, such as [10 m, 25 m], not {len(value)}")
        return dict(zip("xy", value, strict=True)) if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _check_coordinates(self) -> Self:
        if self.list_given_keys("x", "y", "latitude", "longitude") not in (["x", "y"], ["latitude", "longitude"]):
            raise ValueError("give x and y, or latitude and longitude")
        return self


class Placement(OneOf):
    """A rule's name, a list of positions, or a file with a row for each node."""

    options: ClassVar[tuple[str, ...]] = ("columns", "units", "header", "skip_invalid")

    rule: Annotated[Literal["uniform", "grid", "around-fogs"], make_choice_validator(*PLACEMENT_RULES)] | None = None
    positions: tuple[Annotated[Position, AlsoAccepts({"type": "array"})], ...] | None = None
    file: Path | None = None
    columns: Annotated[FieldMapping, ColumnMappingValidator(PLACEMENT_FIELDS)] | None = None
    units: Annotated[FieldMapping, UnitMappingValidator(PLACEMENT_FIELDS)] | None = None
    header: bool | None = None
    skip_invalid: bool | None = None

    _sites: Sites | None = PrivateAttr(None)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return {"positions": value}
        if isinstance(value, str) and Path(value).suffix:
            raise ValueError(f"to read a file, write {{file: {value}}}")
        return value if isinstance(value, Mapping) else {"rule": value}

    @model_validator(mode="after")
    def _check_coordinate_system(self) -> Self:
        if len({position.x is None for position in self.positions or ()}) > 1:
            raise ValueError("some positions are in metres and some in degrees; use one of the two")
        return self

    @model_validator(mode="after")
    def _import_sites(self) -> Self:
        if not self.file:
            for key in self.list_given_keys(*self.options):
                raise KeyedError("is for positions from a file; remove it", key)
        elif self._sites is None:
            try:
                self._sites = read_sites(self.file, self.columns, self.units, self.header, self.skip_invalid)
            except ValueError as error:
                raise KeyedError(str(error), "file") from None
        return self

    @model_serializer(mode="wrap")
    def _serialize(self, handler: SerializerFunctionWrapHandler) -> Any:
        return handler(self) if self.file else handler(self)[self.kind]

    @property
    def sites(self) -> Sites | None:
        return self._sites

    @property
    def points(self) -> Floats | None:
        """The given positions as (x, y) or (longitude, latitude)."""
        if self.positions is None:
            return self._sites.points if self._sites else None
        pairs = [
            (point.longitude, point.latitude) if self.geographic else (point.x, point.y) for point in self.positions
        ]
        return np.array(pairs, float).reshape(-1, 2)

    @property
    def geographic(self) -> bool:
        return self._sites.is_geographic if self._sites else bool(self.positions and self.positions[0].x is None)


PlacementField = Annotated[Placement, AlsoAccepts({"enum": list(PLACEMENT_RULES)}, {"type": "array"})]
