import json
import sys
from pathlib import Path

import pytest
import yaml
from helpers import offline

import tfdet

HERE = Path(__file__).parent


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], pytest.param(["--expose-workers"], marks=pytest.mark.large)])
def test_another_machine_reaches_local_workers_only_if_they_are_exposed(flags):
    reached = json.loads(offline(sys.executable, HERE / "reach.py", *flags))
    assert reached == {"waiting": bool(flags), "started": bool(flags)}


def test_where_workers_cannot_be_confined_they_take_a_flag(monkeypatch):
    cluster = {"worker": ["localhost:1", "127.0.0.1:2"]}
    config = {"cluster": cluster, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    monkeypatch.delattr("socket.SO_BINDTODEVICE")
    with pytest.raises(tfdet.TfdetError, match="--expose-workers"):
        tfdet.choose_strategy()


def test_the_compose_file_pins_its_server_and_keeps_requests_apart():
    (service,) = yaml.safe_load((HERE.parents[1] / "export/compose.yaml").read_text())[
        "services"
    ].values()
    assert service["image"].partition(":")[2].replace(".", "").isdecimal()
    assert "batching" not in str(service)
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
