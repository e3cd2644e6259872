"""Run by `tox -e wheel`: the installed command must train, export and draw on its own."""

import re
import subprocess
from pathlib import Path

output = subprocess.run(["tfdet", "demo"], check=True, stdout=subprocess.PIPE, text=True).stdout
print(output)
scores = [float(score) for score in re.findall(r"AP50 (\S+)", output)]
assert len(scores) == 3
assert min(scores) >= 0.9
assert max(scores) - min(scores) <= 0.005
assert Path("tfdet-demo/detections.png").is_file()
