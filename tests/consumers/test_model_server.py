"""The clients, against the real server wherever it is installed."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import offline

import tfdet

pytestmark = pytest.mark.slow

EXPORT = Path(__file__).parents[2] / "export"
SESSION = """
tensorflow_model_server --port=8500 --rest_api_port=8501 --model_name=detector \
    --model_base_path={model} >&2 &
trap "kill $!" EXIT
for attempt in $(seq 30); do sleep 2; {client} && exit; done
exit 1
"""


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="TF Serving is not on PATH")
@pytest.mark.parametrize("client", ["rest_client.py", "grpc_client.py"])
def test_the_clients_get_what_keras_finds(client, trained, photos, tmp_path):
    tfdet.export_saved_model(trained, tmp_path)
    script = SESSION.format(
        model=shlex.quote(str(tmp_path)),
        client=shlex.join(map(str, [sys.executable, EXPORT / client, *photos[:2]])),
    )
    # Offline, as the server listens on every interface.
    lines = [json.loads(line) for line in offline("sh", "-c", script).splitlines()]
    for photo, expected in zip(photos, trained.detect(photos[:2]), strict=False):
        best = next(line for line in lines if line["image"] == str(photo))
        assert best["name"] == expected.names[0]
        box = np.multiply(best["box"], [expected.height, expected.width] * 2)[[1, 0, 3, 2]]
        np.testing.assert_allclose(box, expected.boxes[0], atol=0.5)
