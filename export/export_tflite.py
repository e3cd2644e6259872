"""Export float and int8 TFLite files. Each export prints its size, its latency and its scores.

python export/export_tflite.py runs/cells/model.keras BCCD mobile
"""

import argparse
from pathlib import Path

import tfdet

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("model")
parser.add_argument("data", help="int8 is calibrated on its train split, and scored on val or test")
parser.add_argument("out", type=Path, help="a folder")
args = parser.parse_args()

model = tfdet.load(args.model)
for name, quantize in (("float32", None), ("int8", "int8")):
    path = args.out / f"{name}.tflite"
    print(tfdet.export_tflite(model, path, quantize=quantize, data=args.data))
