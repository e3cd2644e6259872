"""Parse XML, keeping line numbers and refusing entities, which can expand to any size."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml.ElementTree import DefusedXMLParser

from tfdet.data.formats.records import UnreadableError


class Node(Element):
    line = 0


def is_xml(file: Path) -> bool:
    """Return whether this is an XML file, apart from the `.aux.xml` files that GIS tools leave."""
    return file.suffix.lower() == ".xml" and not file.name.endswith(".aux.xml")


class _OtherRootError(Exception):
    pass


def parse_xml(file: Path, root: str) -> Any:
    """Return the root element, or None without parsing further if its tag is not `root`."""
    is_first = True

    def node(tag: str, attributes: dict[str, str]) -> Node:
        nonlocal is_first
        if is_first and tag.lower() != root:
            raise _OtherRootError
        is_first = False
        made = Node(tag, attributes)
        made.line = parser.parser.CurrentLineNumber
        return made

    parser = DefusedXMLParser(target=TreeBuilder(node))
    try:
        parser.feed(file.read_bytes().lstrip())
        return parser.close()
    except _OtherRootError:
        return None
    except (ParseError, SyntaxError, LookupError) as error:
        line = getattr(error, "position", (0,))[0]
        raise UnreadableError(
            f"not valid XML ({str(error).partition(': line')[0]})", line
        ) from None
