"""Print what MediaPipe's ObjectDetector finds: run_mediapipe.py MODEL IMAGE..."""

import json
import sys

import mediapipe as mp

model, *images = sys.argv[1:]
options = mp.tasks.vision.ObjectDetectorOptions(mp.tasks.BaseOptions(model))
with mp.tasks.vision.ObjectDetector.create_from_options(options) as detector:
    for image in images:
        rows = []
        for found in detector.detect(mp.Image.create_from_file(image)).detections:
            box = found.bounding_box
            corners = [
                box.origin_x,
                box.origin_y,
                box.origin_x + box.width,
                box.origin_y + box.height,
            ]
            rows += ([corners, each.score, each.category_name] for each in found.categories)
        print(json.dumps(rows))
