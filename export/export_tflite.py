"""Export float and int8 TFLite files. Each export prints its size, its latency and its scores.

python export/export_tflite.py runs/cells/model.keras BCCD mobile
"""

import argparse
from pathlib import Path

import tfdet

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("model", help="a .keras file")
parser.add_argument("data", help="a dataset: train calibrates int8, and val or test scores it")
parser.add_argument("out", type=Path, help="the folder to write the files to")
args = parser.parse_args()

model = tfdet.load(args.model)
for name, quantize in (("float32", None), ("int8", "int8")):
    path = args.out / f"{name}.tflite"
    print(tfdet.export_tflite(model, path, quantize=quantize, data=args.data))
