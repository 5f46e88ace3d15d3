"""What a config model's JSON Schema says about each value of a config, however deep it lies."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

Node = Mapping[str, Any]


class Shape:
    """The schemas that one value may match. There are none for a value that is not declared."""

    def __init__(self, specs: Iterable[Any], definitions: Node) -> None:
        self._definitions = definitions
        self.nodes = [node for spec in specs for node in self._alternatives(spec)]
        self.types = {node["type"] for node in self.nodes if "type" in node} - {"null"}
        self.secret = any(node.get("format") == "password" for node in self.nodes)

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        declared = [node.get("properties", {}) for node in self.nodes]
        return {
            key: Shape([each.get(key) for each in declared], self._definitions)
            for each in declared
            for key in each
        }

    @cached_property
    def item(self) -> "Shape":
        """Of a list's items, and of the values under keys that are not declared."""
        specs = [
            spec
            for node in self.nodes
            for spec in (
                node.get("items"),
                node.get("additionalProperties"),
                *node.get("prefixItems", ()),
            )
        ]
        return Shape(specs, self._definitions)

    def inside(self, name: str, value: Any) -> Iterator[tuple[str, "Shape", Any]]:
        """The name, shape and value of each member. A list's items have the list's name."""
        if isinstance(value, Mapping):
            for key, member in value.items():
                yield str(key), self.properties.get(key, self.item), member
        elif isinstance(value, list | tuple):
            for member in value:
                yield name, self.item, member

    def declared(
        self, name: str, seen: frozenset[int] = frozenset()
    ) -> Iterator[tuple[str, "Shape"]]:
        """This shape and all that are declared inside it, with their names."""
        yield name, self
        # A model may contain itself.
        if seen.isdisjoint(own := set(map(id, self.nodes))):
            for key, shape in (*self.properties.items(), (name, self.item)):
                if shape.nodes:
                    yield from shape.declared(key, seen | own)

    def _alternatives(self, spec: Any) -> Iterator[Node]:
        if isinstance(spec, dict):
            yield spec
            referred = self._definitions.get(spec.get("$ref", "").rpartition("/")[2])
            for other in (referred, *spec.get("anyOf", ()), *spec.get("oneOf", ())):
                yield from self._alternatives(other)


@lru_cache(maxsize=1024)
def words(name: str) -> tuple[str, ...]:
    """Of a key in any style: `imap_host`, `imapHost`, `IMAP-HOST`, `host2`."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
