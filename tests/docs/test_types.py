"""What an editor or a type checker sees of the package."""

import re
import sys
from pathlib import Path

from helpers import output_of

import tfdet

ROOT = Path(__file__).parents[2]
TYPES = """
from typing import assert_type

assert_type(data, tfdet.Dataset)
assert_type(data[0], tfdet.Sample)
assert_type(found, tfdet.Detections)
assert_type(model.detect("a.jpg"), tfdet.Detections)
assert_type(tfdet.build_faster_rcnn().detect(["a.jpg"]), list[tfdet.Detections])
assert_type(tfdet.load("a.keras"), tfdet.Detector | tfdet.ExportedDetector)
assert_type(found[found.scores > 0.5], tfdet.Detections)
assert_type(found[0], tfdet.Detection)
tfdet.build_ssd300(num_classes="three")  # type: ignore[arg-type]
"""


def test_the_readmes_program_and_every_public_name_have_types(tmp_path):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    names = "".join(f"reveal_type(tfdet.{name})\n" for name in tfdet.__all__)
    (file := tmp_path / "program.py").write_text(program + TYPES + names)
    revealed = re.findall(
        r'type is "(.*)"', output_of(sys.executable, "-m", "mypy", file, cwd=ROOT)
    )
    assert len(revealed) == len(tfdet.__all__)
    assert "Any" not in revealed
