"""Class hierarchies: YOLO9000's WordTree, from a Darknet tree file or a nested description."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfdet.common.class_names import match_names
from tfdet.common.errors import TfdetError
from tfdet.common.files import PathLike, entries, read_text

ROOT = -1
"""The parent index of a top-level class."""
TreeSource = PathLike | Mapping[str, Any] | Sequence[Any]


class WordTree(NamedTuple):
    names: tuple[str, ...]
    parents: tuple[int, ...]


def read_tree(source: TreeSource) -> WordTree:
    """Read a class hierarchy from a Darknet tree file, a JSON file, or nested dicts and lists."""
    nodes: list[tuple[str, int]] = []
    if not isinstance(source, str | os.PathLike):
        _add_nested(source, ROOT, nodes)
    elif (path := Path(source)).suffix.lower() == ".json":
        try:  # Objects are decoded as lists, so that a repeated key is not lost.
            nested = json.loads(
                read_text(path), object_pairs_hook=lambda pairs: [dict([pair]) for pair in pairs]
            )
        except json.JSONDecodeError as error:
            raise TfdetError(f"{path} is not valid JSON: {error}.") from None
        _add_nested(nested, ROOT, nodes)
    else:
        nodes += _darknet_nodes(path)
    if not nodes:
        raise TfdetError(f"The tree {source} has no classes.")
    return WordTree(*map(tuple, zip(*nodes, strict=True)))


def _add_nested(children: Any, parent: int, nodes: list[tuple[str, int]]) -> None:
    if isinstance(children, str):
        nodes.append((children, parent))
    elif isinstance(children, Mapping) and all(isinstance(name, str) for name in children):
        for name, grandchildren in children.items():
            nodes.append((name, parent))
            _add_nested(grandchildren, len(nodes) - 1, nodes)
    elif isinstance(children, list | tuple):
        for child in children:
            _add_nested(child, parent, nodes)
    elif children is not None:
        raise TfdetError(f"A tree holds names, and dicts and lists of them, not {children!r}.")


def _darknet_nodes(path: Path) -> Iterator[tuple[str, int]]:
    for index, (number, line) in enumerate(entries(path)):
        *name, parent = line.rsplit(maxsplit=1)
        if not name or not (parent == str(ROOT) or (parent.isdecimal() and int(parent) < index)):
            raise TfdetError(
                f"{path}, line {number}: expected a name and its parent, which is -1 or an earlier "
                f"class's index from 0, not {line!r}."
            )
        yield name[0], int(parent)


def check_in_tree(names: Sequence[str], nodes: Sequence[str]) -> None:
    matches = zip(names, match_names(names, nodes), strict=True)
    if unknown := [name for name, match in matches if match is None]:
        raise TfdetError(
            f"The tree has no class {', '.join(unknown[:10])}. Add each under its parent. To give "
            "a model another tree, pass it as --weights, with --model yolo9000 --tree FILE."
        )


def nearest_among(parents: Sequence[int], wanted: Collection[int], node: int) -> int:
    """Return the node or its nearest ancestor that is in `wanted`, or `ROOT` if there is none."""
    while node != ROOT and node not in wanted:
        node = parents[node]
    return node


def pruned(parents: Sequence[int], sources: Sequence[int | None]) -> tuple[int, ...] | None:
    """Return the hierarchy restricted to a new list of classes, or None if that would be flat.

    Args:
        parents: The parent index of each old class.
        sources: The old index of each new class, or None for a class that was not in the tree.
    """
    places = {old: new for new, old in enumerate(sources) if old is not None}
    above = (ROOT if old is None else parents[old] for old in sources)
    kept = tuple(places.get(nearest_among(parents, places, node), ROOT) for node in above)
    return kept if max(kept, default=ROOT) > ROOT else None
