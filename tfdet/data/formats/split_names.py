"""Infer splits from the names of files and folders."""

import re
from pathlib import Path

SPLIT_WORD = r"(train[\W_]?val|train(?:ing)?|val(?:id|idation)?|test(?:ing)?)"
SPLIT_NAME = re.compile(rf"(?<![a-z]){SPLIT_WORD}(?![a-z])")
ONLY_A_SPLIT = re.compile(rf"{SPLIT_WORD}[\W_\d]*")


def split_named_in(*names: str) -> set[str]:
    """Return the split in a list of names, as a set that is empty if there is none.

    A name that is only a split ("val2017") is preferred to one that contains a split ("pets_val").
    """
    for find in (ONLY_A_SPLIT.fullmatch, SPLIT_NAME.search):
        if splits := [
            canonical_split(match[1]) for match in map(find, map(str.lower, names)) if match
        ]:
            return {min(splits, key="trainval".__eq__)}  # "trainval" may contain train and val
    return set()


def split_of_file(file: Path, root: Path) -> set[str]:
    """Infer the split of a file that labels many images, from its name or its folders' names."""
    own = re.fullmatch(r"instances_(?!default$|all$|rest$)(.+)", file.stem.lower())
    named = split_named_in(file.stem, *file.relative_to(root).parent.parts[::-1])
    return named or ({own[1]} if own else set())


def canonical_split(name: str) -> str:
    spellings = {"valid": "val", "validation": "val", "training": "train", "testing": "test"}
    name = re.sub(r"^train[\W_]val$", "trainval", name.lower())
    return spellings.get(name, name)
