"""Peak memory against torchvision's: a new process loads a saved model, and detects or trains."""

import re
import tempfile
from pathlib import Path

from photos import PHOTO
from timing import in_new_process
from workloads import RATE, SCORE, STEPS, batch_for, limits, our_stepper

CALLS = 3


def peak_megabytes() -> int:
    """Not `getrusage`, whose figure a process inherits from its parent."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def ours(name: str, stem: str, work: str) -> None:
    import tfdet

    model = tfdet.load(f"{stem}.keras")
    imported = peak_megabytes()
    run = our_stepper(model, *batch_for(name)) if work == "training" else None
    for _ in range(CALLS):
        run() if run else model.detect(PHOTO, SCORE)
    print(f"{peak_megabytes():5} MB ({imported} once loaded)")


def theirs(name: str, stem: str, work: str) -> None:
    import torch
    from torchvision_models import BUILDERS
    from torchvision_peer import Peer

    model = BUILDERS[name](weights=None, weights_backbone=None, **limits(name)).eval()
    model.load_state_dict(torch.load(f"{stem}.pth", weights_only=True))
    imported, peer = peak_megabytes(), Peer(model)
    run = peer.stepper(*batch_for(name), RATE) if work == "training" else None
    for _ in range(CALLS):
        run() if run else peer.detect(PHOTO)
    print(f"{peak_megabytes():5} MB ({imported} once loaded)")


def main(stem: Path) -> None:
    import torch
    from torchvision_models import seeded

    import tfdet

    for name in STEPS:
        source = seeded(name, PHOTO)
        torch.save(source.state_dict(), f"{stem}.pth")
        tfdet.from_torchvision(source).save(f"{stem}.keras")
        for work in ("inference", "training"):
            print(f"{name}, {work}")
            for title, side in {"torchvision": "theirs", "tfdet": "ours"}.items():
                code = f"import memory; memory.{side}(*sys.argv[1:])"
                print(f"  {title:<40}{in_new_process(code, name, stem, work)}", end="", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "model"))
