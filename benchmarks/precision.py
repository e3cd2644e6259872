"""What the default precision costs: precision.py DATA SPLIT MODEL..."""

import sys

import tfdet

data = tfdet.load_dataset(*sys.argv[1:3])
for path in sys.argv[3:]:
    model = tfdet.load(path)
    assert isinstance(model, tfdet.Detector)
    print(model.name)
    for precision in dict.fromkeys([model.inference_precision, "float32"]):
        scores = tfdet.evaluate(model, data, precision=precision)
        print(f"  {precision:<10}AP {scores['AP']:.4f}, AP50 {scores['AP50']:.4f}")
