"""Run a command as each worker of a multi-worker job. Copy this file and edit it.

On one machine, to try it out:

    python training/launch_workers.py -- tfdet train BCCD --resume --out runs/cells

On several, run this on each with its own --index. They must all see the same run folder:

    python training/launch_workers.py --hosts a:2222 b:2222 --index 0 -- tfdet train ...

A worker needs only the TF_CONFIG variable, which this script sets. Workers have no authentication.
If they are all on localhost, tfdet blocks other machines; otherwise, use a private network.
"""

import argparse
import json
import os
import signal
import subprocess
import time


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--hosts", nargs="+", default=["localhost:23450", "localhost:23451"])
    parser.add_argument(
        "--index",
        type=int,
        help="this machine's position in --hosts; by default, every worker runs here",
    )
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()

    def start(index: int) -> subprocess.Popen[bytes]:
        config = {"cluster": {"worker": args.hosts}, "task": {"type": "worker", "index": index}}
        return subprocess.Popen(args.command, env=os.environ | {"TF_CONFIG": json.dumps(config)})

    def pass_on(number: int, frame: object) -> None:
        for worker in workers:
            worker.send_signal(number)

    indices = range(len(args.hosts)) if args.index is None else [args.index]
    workers = list(map(start, indices))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the workers too.
    signal.signal(signal.SIGTERM, pass_on)
    while {worker.poll() for worker in workers} in ({None}, {None, 0}):
        time.sleep(0.2)
    for worker in workers:
        try:
            worker.wait(60)  # Allow time to save. After that, it is stuck waiting for the others.
        except subprocess.TimeoutExpired:
            worker.kill()
    return int(any(worker.wait() for worker in workers))


if __name__ == "__main__":
    raise SystemExit(main())
