"""CPU time and peak memory to read 100 images' labels from an Open Images CSV of two sizes."""

import tempfile
from pathlib import Path

from PIL import Image
from timing import in_new_process

HEADER = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsTruncated,IsGroupOf"
ROWS_AN_IMAGE = 8
MEASURE = """
import time, tfdet
from memory import peak_megabytes
load, began = tfdet.load_dataset, time.process_time()
count = len(load(sys.argv[1]))
print(f"{count} images in {time.process_time() - began:.1f} s and {peak_megabytes()} MB")
"""

for rows in (200_000, 2_000_000):
    with tempfile.TemporaryDirectory() as folder:
        for image in range(100):
            Image.new("RGB", (64, 48)).save(Path(folder, f"{image:016x}.jpg"))
        with Path(folder, "train-annotations-bbox.csv").open("w") as file:
            print(f"{HEADER},IsDepiction,IsInside", file=file)
            for row in range(rows):
                box = "0.012500,0.195312,0.148438,0.587500"
                print(f"{row // ROWS_AN_IMAGE:016x},xclick,/m/01g317,1,{box},0,1,0,0,0", file=file)
        print(f"{rows:9,} rows: {in_new_process(MEASURE, folder)}", end="")
