"""Send images to TF Serving over REST, and print what it finds. It needs only Python.

python export/rest_client.py photo.jpg
"""

import argparse
import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("images", nargs="+", type=Path)
parser.add_argument("--server", default="localhost:8501")
parser.add_argument("--model", default="detector")
parser.add_argument("--score", type=float, default=0.25, help="the lowest score to print")
args = parser.parse_args()

instances = [{"b64": base64.b64encode(image.read_bytes()).decode()} for image in args.images]
url = f"http://{args.server}/v1/models/{args.model}:predict"
try:
    with urllib.request.urlopen(url, json.dumps({"instances": instances}).encode(), 60) as response:
        predictions = json.load(response)["predictions"]
except urllib.error.HTTPError as error:
    sys.exit(error.read().decode())

for image, found in zip(args.images, predictions, strict=True):
    for row in range(int(found["num_detections"])):
        name, score, box = (found[f"detection_{key}"][row] for key in ("names", "scores", "boxes"))
        if score >= args.score:
            print(json.dumps({"image": str(image), "name": name, "score": score, "box": box}))
