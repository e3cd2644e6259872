"""Print from where a local worker can be reached: reach.py [--expose-workers]

Run it in a network of its own, to which it adds a second one as the other machine.
"""

import json
import os
import subprocess
import sys
import time

HERE, THERE, PORTS = "10.9.0.1", "10.9.0.2", (23450, 23451)
WORKER = """import sys, tfdet
tfdet.choose_strategy(**dict.fromkeys(["expose_workers"] * (len(sys.argv) - 1), True))
print("started", flush=True)
input()"""


def start(index):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in PORTS]}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
    return subprocess.Popen(
        [sys.executable, "-c", WORKER, *sys.argv[1:]],
        env=os.environ | {"TF_CONFIG": config},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def connects(host, port, *prefix):
    command = *prefix, "timeout", "2", "bash", "-c", f"exec 3<>/dev/tcp/{host}/{port}"
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


other = subprocess.Popen(
    ["unshare", "-n", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
)
other.stdout.readline()
outside = "nsenter", "-n", "-t", str(other.pid)
link = f"ip link add near type veth peer name far netns {other.pid}"
for prefix, script in [
    ((), f"{link}; ip address add {HERE}/24 dev near; ip link set near up"),
    (outside, f"ip address add {THERE}/24 dev far; ip link set far up"),
]:
    subprocess.run([*prefix, "sh", "-ec", script], check=True)

workers = [start(0)]
try:
    while not connects("127.0.0.1", PORTS[0]) and workers[0].poll() is None:
        time.sleep(0.2)
    time.sleep(0.2)
    reached = {"waiting": connects(HERE, PORTS[0], *outside)}
    workers.append(start(1))
    assert all(worker.stdout.readline() == b"started\n" for worker in workers)
    reached["started"] = any(connects(HERE, port, *outside) for port in PORTS)
    print(json.dumps(reached))
finally:
    for process in (other, *workers):
        process.kill()
