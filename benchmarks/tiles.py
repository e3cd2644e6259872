"""AP50 on a split's images one by one, and joined into mosaics: tiles.py MODEL DATA SPLIT"""

import math
import sys
import time

from helpers import mosaic

import tfdet

SIDE = 4000

model, data = tfdet.load(sys.argv[1]), tfdet.load_dataset(*sys.argv[2:4])
rows, columns = (math.ceil(SIDE / side) for side in data[0].size)
count = math.ceil(len(data) / (rows * columns))
# The last mosaic is filled up by starting again, and the single images are repeated alike.
samples = [data[at % len(data)] for at in range(count * rows * columns)]
mosaics = [mosaic(samples[at * rows * columns :], columns, rows) for at in range(count)]
print(f"{count} mosaics of {mosaics[0].size}")
for title, images, tile in (
    ("single images", samples, False),
    ("mosaics", mosaics, False),
    ("mosaics, in tiles", mosaics, True),
):
    began = time.perf_counter()
    scores = tfdet.evaluate(
        model, tfdet.Dataset(images, data.class_names), metric="voc12", tile=tile
    )
    print(f"  {title:<20}AP50 {scores['AP50']:.3f} in {time.perf_counter() - began:.1f} s")
