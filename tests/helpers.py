import os
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest import mock

import av
import keras
import numpy as np
import pytest
from PIL import ExifTags, Image

import tfdet
from tfdet.data.sample import Sample
from tfdet.data.scenes import SHAPES, draw_scene, write_scenes
from tfdet.deploy.verify import Tolerance, agreement
from tfdet.layers.blocks import ConvBlock
from tfdet.models.yolo.output import CellOutput
from tfdet.zoo.builders import BUILDERS

# What turns an upright image into the pixels that a camera stores under each EXIF orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

OFFLINE = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")
NO_WEIGHTS = Path(__file__).parent
"""As TFDET_WEIGHTS, it keeps tests off the publishers' hosts."""
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[:2])),
    "TFDET_WEIGHTS": str(NO_WEIGHTS),
}
SHAPE_TREE = {"circle": [], "polygon": ["square", "triangle"]}

# Every builder by its name, and the forms of them that another backbone gives.
FORMS = {name: (name, None) for name in BUILDERS} | {
    "ssdlite-v2": ("ssdlite", "mobilenetv2"),
    "faster-rcnn-resnet18": ("faster-rcnn", "resnet18"),
    "faster-rcnn-mobilenet": ("faster-rcnn", "mobilenetv3"),
    "faster-rcnn-vgg16": ("faster-rcnn", "vgg16"),
}


def large_but_for(usual, cases):
    return [
        case if case in usual else pytest.param(case, marks=pytest.mark.large) for case in cases
    ]


def build_form(form, **options):
    """Build at about the smallest size that the form takes."""
    name, backbone = FORMS[form]
    keras.utils.set_random_seed(0)
    size = {"ssd300": 260, "ssd512": 260, "yolov1": 128, "yolov1-tiny": 128}.get(name, (96, 128))
    return BUILDERS[name](backbone=backbone, input_size=size, **options)


def small_backbone():
    """Ten layers, which build and train in moments."""
    keras.utils.set_random_seed(0)
    images = keras.Input((None, None, 3))
    maps = [keras.layers.Rescaling(1 / 255)(images)]
    for filters in (16, 24, 32, 48, 64):
        maps.append(ConvBlock(filters, 3)(ConvBlock(filters, 3, 2)(maps[-1])))
    return keras.Model(images, maps[-4:])


def tiny_model(class_names=SHAPES, depthwise=False, **options):
    """Three layers, for tests of all that surrounds a network. Tracing takes seconds otherwise."""
    keras.utils.set_random_seed(0)
    images = keras.Input((None, None, 3))
    x = ConvBlock(64, 5, 32)(keras.layers.Rescaling(1 / 255)(images))
    backbone = keras.Model(images, ConvBlock(64, 3, depthwise=depthwise)(x))
    options = {"input_size": 64, "precision": "float32"} | options
    return tfdet.build_yolo9000(backbone=backbone, class_names=class_names, **options)


def small_two_stage(class_names=SHAPES, variant="lite", **options):
    return tfdet.build_faster_rcnn(
        variant=variant,
        backbone=small_backbone(),
        class_names=class_names,
        input_size=(96, 128),
        **options,
    )


def small_yolo9000(tree=SHAPE_TREE, **options):
    return tfdet.build_yolo9000(tree=tree, backbone=small_backbone(), input_size=192, **options)


SMALL_FAMILIES = {
    "yolov1": lambda: tfdet.build_yolov1(variant="tiny", **_small(64)),
    "yolov2": lambda: tfdet.build_yolov2(**_small(64)),
    "yolo9000": lambda: tfdet.build_yolo9000(tree=SHAPE_TREE, **_small(64)),
    "yolov3": lambda: tfdet.build_yolov3(variant="lite", **_small(64)),
    "ssd": lambda: tfdet.build_ssd300(**_small(260)),
    "faster-rcnn": lambda: tfdet.build_faster_rcnn(variant="lite", **_small(64)),
}


def _small(size):
    return {
        "backbone": small_backbone(),
        "class_names": SHAPES,
        "input_size": size,
        "precision": "float32",
    }


def uneven_batch(size, counts, seed=0):
    """Noise with that many boxes in each image."""
    rng, rows = np.random.default_rng(seed), 8
    low = rng.uniform(0, 0.5, (len(counts), rows, 2))
    boxes = np.concatenate([low, low + rng.uniform(0.2, 0.5, low.shape)], 2) * np.tile(
        size[::-1], 2
    )
    real = np.arange(rows) < np.array(counts)[:, None]
    truth = {
        "boxes": (boxes * real[..., None]).astype("float32"),
        "labels": np.where(real, rng.integers(3, size=real.shape), -1).astype("int32"),
    }
    return rng.integers(0, 256, (len(counts), *size, 3), "uint8"), truth


def small_model(class_names=SHAPES, input_size=(96, 128), **options):
    """YOLOv3-lite on the small backbone."""
    model = tfdet.build_yolov3(
        variant="lite",
        backbone=small_backbone(),
        class_names=class_names,
        input_size=input_size,
        **options,
    )
    for layer in model.layers:
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0  # so that two training steps can be compared
    return model


def lively(model):
    """Scale random weights so that every layer passes a signal on, and scores are spread out."""
    model.precision, scaled, call = "float32", set(), ConvBlock.call

    def scale_then_call(block, x, training=False):
        if block not in scaled:
            scaled.add(block)
            spread = np.std(block._convolve(x, block.folded()[0]))
            gain = 0.3 if isinstance(block, CellOutput) or block.name == "deltas" else 1
            block.kernel.assign(block.kernel * gain / spread)
            if isinstance(block, CellOutput):  # or half of its scores would be negative
                block.bias.assign(np.where(block.bias.numpy() == 0, 0.4, block.bias))
        return call(block, x, training)

    scene, _ = draw_scene(
        model.settings.with_fixed_canvas().input_size, np.random.default_rng(1), SHAPES
    )
    with mock.patch.object(ConvBlock, "call", scale_then_call):
        model.candidates(np.asarray(scene, "float32")[None])
    return model


def write_class_folders(root, count, size=(96, 128)):
    """A folder of scenes for each shape, with no boxes."""
    for seed, shape in enumerate(SHAPES, start=10):
        write_scenes(root / shape, count, size, seed, [shape])
        (root / shape / "annotations.json").unlink()
    return root


def painted(size, box):
    """A black image with one white rectangle."""
    pixels = np.zeros((*size, 3), "uint8")
    x0, y0, x1, y1 = box
    pixels[y0:y1, x0:x1] = 255
    return Image.fromarray(pixels)


def pattern():
    """An image that no library's version can change."""
    rows, columns, channels = np.indices((64, 64, 3))
    return ((rows * rows * 3 + columns * (columns + rows) + 70 * channels) // 16 % 256).astype(
        "uint8"
    )


def bright_box(pixels):
    rows, columns = np.nonzero(np.asarray(pixels)[..., 0] > 190)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] if len(rows) else None


def save_turned(image, path, orientation, endian="<", **options):
    exif = Image.Exif()
    exif.endian = endian
    exif[ExifTags.Base.Make] = "camera"
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(STORED[orientation]) if orientation > 1 else image
    stored.save(path, exif=exif, **options)
    return stored


def sample(boxes, labels, crowd=None, difficult=None, path="a.jpg", size=(1000, 1000)):
    boxes = np.array(boxes, "float32").reshape(-1, 4)
    flags = [np.array(flag or [0] * len(boxes), bool) for flag in (crowd, difficult)]
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).astype(float)
    return Sample(Path(path), size, boxes, np.array(labels, "int32"), *flags, areas)


def detections(boxes, scores, labels):
    order = np.argsort(-np.array(scores, float), kind="stable")
    boxes, labels = np.array(boxes, "float32").reshape(-1, 4), np.array(labels, "int32")
    found = tfdet.Detections(
        boxes, np.array(scores, "float32"), labels, labels.astype(str), 1000, 1000, "a.jpg"
    )
    return found.select(order)


def mosaic(samples, columns, rows):
    """One sample made of these equal-sized ones, repeated as need be."""
    height, width = samples[0].size
    image, boxes, labels = Image.new("RGB", (columns * width, rows * height)), [], []
    for place in range(columns * rows):
        part, corner = (
            samples[place % len(samples)],
            (place % columns * width, place // columns * height),
        )
        image.paste(Image.fromarray(part.image()), corner)
        boxes += (part.boxes + np.tile(corner, 2)).tolist()
        labels += part.labels.tolist()
    return replace(sample(boxes, labels, size=image.size[::-1]), embedded=image)


def write_video(path, images, milliseconds, rotation=0):
    with av.open(path, "w") as video:
        width, height = images[0].size
        shape = {"width": width, "height": height, "time_base": Fraction(1, 1000)}
        stream = video.add_stream("libx264", 25, {"crf": "10"}, **shape)
        if rotation:
            stream.set_display_rotation(rotation)
        for image, time in zip(images, milliseconds, strict=True):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def voc_xml(objects, filename="a.jpg", size=(64, 96)):
    """Objects are `(name, xmin, ymin, xmax, ymax)`, written as they are."""
    entries = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, x0, y0, x1, y1 in objects
    )
    declared = f"<size><width>{size[1]}</width><height>{size[0]}</height></size>"
    return f"<annotation><filename>{filename}</filename>{declared}{entries}</annotation>"


def assert_same_detections(found, expected, pixels=0.05, score=1e-3):
    assert len(expected) > 0
    assert found.names.tolist() == expected.names.tolist()
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=pixels)
    np.testing.assert_allclose(found.scores, expected.scores, atol=score)


def assert_agree(found, expected):
    """For a hundred boxes of close scores, whose order and whose last few are left to rounding."""
    pairs, tolerance = list(zip(found, expected, strict=True)), Tolerance(1.01, 0.95, 0.97)
    assert agreement(pairs, 0.001, 100, tolerance) >= tolerance.share
    for one, other in pairs:
        assert one.scores[0] == pytest.approx(other.scores[0], rel=0.01)


def assert_served(outputs, expected):
    """Compare a SavedModel's outputs, read as a client of the Object Detection API reads them."""
    found = []
    for row, image in enumerate(expected):
        boxes, scores, classes, names = (
            outputs[f"detection_{key}"][row, : int(outputs["num_detections"][row])]
            for key in ("boxes", "scores", "classes", "names")
        )
        boxes = boxes[:, [1, 0, 3, 2]] * np.tile([image.width, image.height], 2)
        found.append(detections(boxes, scores, classes - 1))
        by_label = dict(zip(image.labels, image.names, strict=True))
        assert by_label[classes[0] - 1] == names[0].decode()
    assert_agree(found, expected)


def python(*arguments, **options):
    """Run Python in a new process and return what it printed."""
    return output_of(sys.executable, *arguments, **options)


def offline(*command, **options):
    """Run a command in a network of its own, which has only loopback."""
    return output_of(*OFFLINE, *command, **options)


def output_of(*command, **options):
    options.setdefault("env", ENVIRONMENT)
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
