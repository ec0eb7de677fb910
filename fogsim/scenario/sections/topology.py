"""The topology of the links between fogs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import networkx as nx
from pydantic import Field, PlainSerializer, PlainValidator, PrivateAttr, model_validator

from fogsim.importers.columns import ColumnMappingValidator, FieldMapping, UnitMappingValidator
from fogsim.importers.graph_file import convert_to_node_link, read_graph, read_topohub_network
from fogsim.importers.imported_network import (
    ENDPOINT_FIELDS,
    LINK_FIELDS,
    ImportedNetwork,
    Selection,
    convert_edge_list,
    convert_node_link,
    count_unread_attributes,
    import_network,
)
from fogsim.importers.quantities import Count, Number, Positive, Share
from fogsim.importers.sites import SITE_FIELDS
from fogsim.importers.table import Table, format_cell
from fogsim.importers.table_file import convert_table
from fogsim.importers.validation import KeyedError, attach_error_key, match_choice, normalize_name
from fogsim.scenario.sections.section import AlsoAccepts, OneOf, Section, wrap_in_list

GENERATORS = ("mesh", "ring", "star", "tree", "grid", "complete", "waxman", "barabasi-albert")
NETWORK_KEYS = ("file", "named", "graph")


class SimpleGenerator(Section):
    """A generator with no parameters."""


class Mesh(Section):
    nearest: Annotated[Count, Field(le=100)] = 2


class Tree(Section):
    branching: Annotated[Count, Positive] = 2


class Waxman(Section):
    """Two fogs at distance d are linked with probability beta x exp(-d / (alpha x the largest distance))."""

    alpha: Annotated[Number, Positive] = 0.4
    beta: Share = 0.4


class BarabasiAlbert(Section):
    links: Annotated[Count, Field(ge=1, le=100)] = 2


def _parse_selection(value: Any) -> Selection:
    def parse_names(values: Any) -> tuple[str, ...]:
        if not wrap_in_list(values) or any(isinstance(item, Mapping | list) for item in wrap_in_list(values)):
            raise ValueError("expected names, such as [Chicago, Denver], or an attribute, such as {Internal: 1}")
        return tuple(map(format_cell, wrap_in_list(values)))

    return {key: parse_names(item) for key, item in value.items()} if isinstance(value, Mapping) else parse_names(value)


NodeSelection = Annotated[Selection, PlainValidator(_parse_selection), PlainSerializer(lambda selection: selection)]


class Topology(OneOf):
    """A generator's name, a generator with parameters, a list of edges, or a network whose nodes become the fogs."""

    options: ClassVar[tuple[str, ...]] = ("attributes", "units", "fogs", "routers", "header", "skip_invalid")

    mesh: Mesh | None = None
    ring: SimpleGenerator | None = None
    star: SimpleGenerator | None = None
    tree: Tree | None = None
    grid: SimpleGenerator | None = None
    complete: SimpleGenerator | None = None
    waxman: Waxman | None = None
    barabasi_albert: BarabasiAlbert | None = None
    edges: tuple[tuple[Count, Count], ...] | None = None
    file: Path | None = None
    named: str | None = None
    graph: Annotated[Any, PlainValidator(lambda graph: convert_to_node_link(graph, "the graph"))] = None
    attributes: (
        Annotated[FieldMapping, ColumnMappingValidator({**SITE_FIELDS, **ENDPOINT_FIELDS, **LINK_FIELDS})] | None
    ) = None
    units: Annotated[FieldMapping, UnitMappingValidator({**SITE_FIELDS, **LINK_FIELDS})] | None = None
    fogs: NodeSelection | None = None
    routers: NodeSelection | None = None
    header: bool | None = None
    skip_invalid: bool | None = None

    _network: ImportedNetwork | None = PrivateAttr(None)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, nx.Graph):
            return {"graph": value}
        if isinstance(value, str) and Path(value).suffix:
            raise ValueError(f"to read a file, write {{file: {value}}}")
        if isinstance(value, str) and "/" in value:
            raise ValueError(f"for a network of topohub, write {{named: {value}}}")
        return value if isinstance(value, Mapping) else {normalize_name(match_choice(value, GENERATORS)): {}}

    @model_validator(mode="after")
    def _import_network(self) -> Self:
        if self.kind not in NETWORK_KEYS:
            for key in self.list_given_keys(*self.options):
                raise KeyedError("is for a network from file, named or graph; remove it", key)
        elif self._network is None:
            with attach_error_key(self.kind):
                self._network = self._read_network()
        return self

    def _read_network(self) -> ImportedNetwork:
        if self.named is not None:
            data, source = read_topohub_network(self.named), self.named
        elif not self.file:
            data, source = self.graph, "the graph"
        elif file_data := read_graph(self.file):
            data, source = file_data, self.file.name
        else:
            return self._read_link_table(self.file)
        for key in self.list_given_keys("header", "skip_invalid"):
            raise KeyedError(f"is for a table of links, which {source} is not; remove it", key)
        names = self.attributes or {}
        raw_network = convert_node_link(data, source, names, is_si=self.kind == "graph")
        network = import_network(raw_network, names, self.units or {}, self.fogs, self.routers)
        network.sites.notice_counts.update(count_unread_attributes(raw_network))
        return network

    def _read_link_table(self, path: Path) -> ImportedNetwork:
        default_names: FieldMapping = {"source": "0", "target": "1"} if self.header is False else {}
        names = default_names | (self.attributes or {})

        def convert_links(table: Table) -> ImportedNetwork:
            return import_network(convert_edge_list(table, names), names, self.units or {}, self.fogs, self.routers)

        network, counts = convert_table(
            path,
            {**ENDPOINT_FIELDS, **LINK_FIELDS},
            names,
            convert_links,
            header=self.header,
            skip_invalid=self.skip_invalid,
        )
        network.sites.notice_counts.update(counts)
        return network

    @property
    def network(self) -> ImportedNetwork | None:
        """The imported network, or None if the topology is generated."""
        return self._network


TopologyField = Annotated[Topology, AlsoAccepts({"enum": list(GENERATORS)})]
