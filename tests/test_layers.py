import re
from pathlib import Path

import tfdet

PACKAGE = Path(tfdet.__file__).parent
PAGE = Path(__file__).parents[1] / "docs/architecture.md"
DEFERRED = {("models", "weights"), ("models", "deploy")}


def test_each_folder_imports_only_from_those_above_it_in_the_manual():
    order = re.findall(r"^\| `(\w+)` \|", PAGE.read_text("utf-8"), re.M)
    assert set(order) == {file.parent.name for file in PACKAGE.glob("*/__init__.py")}
    for at, folder in enumerate(order):
        for file in (PACKAGE / folder).rglob("*.py"):
            for indent, used in re.findall(
                r"^( *)from tfdet\.(\w+)", file.read_text("utf-8"), re.M
            ):
                assert used not in order[at + 1 :] or (indent and (folder, used) in DEFERRED), file
