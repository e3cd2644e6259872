"""TF Serving's own loader, built against the TensorFlow wheel."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_served, lively, small_two_stage, small_yolo9000
from PIL import Image
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import tfdet

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    program, wheel = tmp_path_factory.mktemp("cpp") / "load", tf.sysconfig.get_lib()
    source = Path(__file__).with_name("load_saved_model.cc")
    libraries = ["-l:libtensorflow_cc.so.2", *tf.sysconfig.get_link_flags()]
    flags = [*tf.sysconfig.get_compile_flags(), "-DNDEBUG", f"-Wl,--no-as-needed,-rpath,{wheel}"]
    subprocess.run(["g++", "-w", source, "-o", program, *flags, *libraries], check=True)
    return program


def answers(loader, model, requests, folder):
    arguments = []
    for index, (signature, name, tensor) in enumerate(requests):
        (folder / str(index)).mkdir()
        (folder / str(index) / name).write_bytes(tensor.SerializeToString())
        arguments += [signature, name, folder / str(index)]
    subprocess.run([loader, model, *arguments], check=True)
    return [
        {file.name: tf.make_ndarray(TensorProto.FromString(file.read_bytes())) for file in files}
        for files in map(Path.iterdir, arguments[2::3])
    ]


@pytest.mark.parametrize("kind", ["yolov3", "yolo9000", "ssdlite", "faster-rcnn"])
def test_it_replays_the_warm_up_and_answers(kind, loader, photos, tmp_path):
    builders = {
        "yolov3": lambda: tfdet.build_yolov3(variant="tiny", input_size=128),
        "yolo9000": small_yolo9000,
        "ssdlite": lambda: tfdet.build_ssdlite(class_names=["a", "é"], input_size=128),
        "faster-rcnn": small_two_stage,
    }
    model = lively(builders[kind]())
    exported = tfdet.export_saved_model(model, tmp_path / "served")
    requests = []
    warm_up = exported / "assets.extra/tf_serving_warmup_requests"
    for record in tf.data.TFRecordDataset(str(warm_up)).as_numpy_iterator():
        request = PredictionLog.FromString(record).predict_log.request
        requests += [(request.model_spec.signature_name, *pair) for pair in request.inputs.items()]
    assert [signature for signature, _, _ in requests] == ["serving_default", "serve_tensor"]
    Image.open(photos[1]).resize(model.input_size[::-1]).save(png := io.BytesIO(), "PNG")
    requests.append(("serving_default", "image_bytes", tf.make_tensor_proto([png.getvalue()] * 2)))

    encoded, decoded, batch = answers(loader, exported, requests, tmp_path)
    assert_served(encoded, model.detect(encoded["image_bytes"].tolist(), 0.001))
    assert_served(decoded, model.detect(decoded["input_tensor"], 0.001))
    assert_served(batch, model.detect([png.getvalue()] * 2, 0.001))
    assert batch["detection_boxes"].dtype == batch["detection_classes"].dtype == np.float32
