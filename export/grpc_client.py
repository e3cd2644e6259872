"""Send images to TF Serving over gRPC, and print what it finds. It needs tensorflow-serving-api.

python export/grpc_client.py photo.jpg
"""

import argparse
import json
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("images", nargs="+", type=Path)
parser.add_argument("--server", default="localhost:8500")
parser.add_argument("--model", default="detector")
parser.add_argument("--score", type=float, default=0.25, help="the lowest score to print")
args = parser.parse_args()

request = PredictRequest()
request.model_spec.name = args.model
encoded = tf.constant([image.read_bytes() for image in args.images])
request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(encoded))
with grpc.insecure_channel(args.server) as channel:
    outputs = PredictionServiceStub(channel).Predict(request, timeout=60).outputs
found = {key: tf.make_ndarray(tensor).tolist() for key, tensor in outputs.items()}

for index, image in enumerate(args.images):
    for row in range(int(found["num_detections"][index])):
        name, score, box = (
            found[f"detection_{key}"][index][row] for key in ("names", "scores", "boxes")
        )
        if score >= args.score:
            line = {"image": str(image), "name": name.decode(), "score": score, "box": box}
            print(json.dumps(line))
