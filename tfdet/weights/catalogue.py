"""The detectors that their authors have published, by model name and dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tfdet.common.class_names import COCO_CLASSES, VOC_CLASSES
from tfdet.weights.download import Remote

DARKNET = "https://data.pjreddie.com/files/"
DARKNET_DATA = "https://raw.githubusercontent.com/pjreddie/darknet/61c9d02ec461e30d55762ec7669d6a1d3c356fb2/data/"
TORCHVISION = "https://download.pytorch.org/models/"


@dataclass(frozen=True)
class Entry:
    """One published model.

    Attributes:
        weights: The file to download.
        score: The accuracy that the publisher reports.
        backbone: The model's backbone. The entry does not apply if the user asks for another one.
        classes: The class names, or for YOLO9000 the file that lists them.
        licence: The terms of use, which are printed when the weights are first converted.
        options: Arguments for assembling the network, where it differs from the default one.
        tree: YOLO9000's class hierarchy.
        coco_nodes: The file that gives the index in YOLO9000's tree of each COCO class.
    """

    weights: Remote
    score: str
    backbone: str
    classes: Sequence[str] | Remote = COCO_CLASSES
    licence: str = "Darknet is in the public domain; its weights have no terms of their own"
    options: dict[str, Any] | None = None
    tree: Remote | None = None
    coco_nodes: Remote | None = None


def _darknet(name: str, size: int, checksum: str = "", slack: int = 0) -> Remote:
    return Remote(f"{DARKNET}{name}.weights", size, checksum, slack)


def _torchvision(name: str, mebibytes: float, ap: float, backbone: str) -> Entry:
    """torchvision ends a file's name with the start of its SHA-256, and lists a rounded size."""
    checksum = "sha256:" + name.rpartition("-")[2]
    remote = Remote(f"{TORCHVISION}{name}.pth", round(mebibytes * 2**20), checksum, slack=2**12)
    licence = "torchvision is BSD-3-Clause; its weights may carry the terms of COCO and ImageNet"
    return Entry(remote, f"COCO val2017 AP {ap}", backbone, licence=licence)


_voc = partial(Entry, classes=VOC_CLASSES)

# Darknet's author lists no checksums. These are the ones on which several other projects agree.
CATALOGUE = {
    ("yolov1", "voc"): _voc(
        _darknet("yolov1/yolov1", 789_312_988),
        "VOC 2007 mAP 63.4, in the paper",
        "extraction",
        options={"variant": "local"},
    ),
    ("yolov1-tiny", "voc"): _voc(
        _darknet("yolov1/tiny-yolov1", 108_399_816),
        "VOC 2007 mAP 52.7, in the paper",
        "darknet-tiny",
    ),
    ("yolov2", "coco"): Entry(
        _darknet(
            "yolov2",
            203_934_260,
            "sha256:d9945162ed6f54ce1a901e3ec537bdba4d572ecae7873087bd730e5a7942df3f",
        ),
        "COCO test-dev AP50 48.1 at 608",
        "darknet19",
    ),
    ("yolov2", "voc"): _voc(
        _darknet("yolov2-voc", 202_704_264, slack=4),
        "VOC 2007 mAP 76.8",
        "darknet19",
        options={"variant": "voc"},
    ),
    ("yolov2-tiny", "coco"): Entry(
        _darknet(
            "yolov2-tiny",
            44_948_600,
            "sha256:16f4e870f1aed83f0089cb69bfda6b53cb7b2a4a01721be56eaf5c899dfac45f",
        ),
        "COCO test-dev AP50 23.7",
        "darknet-tiny",
    ),
    ("yolov2-tiny", "voc"): _voc(
        _darknet("yolov2-tiny-voc", 63_471_556, "sha1:24b4bd049fc4fa5f5e95f684a8967e65c625dff9"),
        "VOC 2007 mAP 57.1",
        "darknet-tiny",
        options={"variant": "tiny-voc"},
    ),
    ("yolo9000", "coco"): Entry(
        _darknet("yolo9000", 195_230_020, slack=4),  # the header has 16 or 20 bytes
        "ImageNet detection mAP 19.7",
        "darknet19",
        classes=Remote(
            DARKNET_DATA + "9k.names",
            99_137,
            "sha256:ec9d79f248c0faff73e84b1980eb0b0ef56ad46005ba0b61bf8ab1d7f844f038",
        ),
        tree=Remote(
            DARKNET_DATA + "9k.tree",
            140_047,
            "sha256:124b05033e928707069995e1b61823c80f10fc14d82f84c9cd5575443b61be54",
        ),
        coco_nodes=Remote(
            DARKNET_DATA + "coco9k.map",
            387,
            "sha256:c0c1dad8d73734d881d21ec3237788b5f1033ec690f42839a3587752f9b637bb",
        ),
    ),
    ("yolov3", "coco"): Entry(
        _darknet(
            "yolov3",
            248_007_048,
            "sha256:523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297",
        ),
        "COCO test-dev AP50 55.3",
        "darknet53",
    ),
    ("yolov3-spp", "coco"): Entry(
        _darknet(
            "yolov3-spp",
            252_209_544,
            "sha256:87a1e8c85c763316f34e428f2295e1db9ed4abcec59dd9544f8052f50de327b4",
        ),
        "COCO test-dev AP50 60.6",
        "darknet53",
    ),
    ("yolov3-tiny", "coco"): Entry(
        _darknet(
            "yolov3-tiny",
            35_434_956,
            "sha256:dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
        ),
        "COCO test-dev AP50 33.1",
        "darknet-tiny",
        # These weights were trained with mask=1,2,3. Others measured half the AP with the
        # current cfg's mask=0,1,2.
        options={"anchors": [(23, 27), (37, 58), (81, 82), (81, 82), (135, 169), (344, 319)]},
    ),
    ("ssd300", "coco"): _torchvision("ssd300_vgg16_coco-b556d3b4", 135.988, 25.1, "vgg16"),
    ("ssdlite", "coco"): _torchvision(
        "ssdlite320_mobilenet_v3_large_coco-a79551df", 13.418, 21.3, "mobilenetv3-reduced"
    ),
    ("faster-rcnn", "coco"): _torchvision(
        "fasterrcnn_resnet50_fpn_coco-258fb6c6", 159.743, 37.0, "resnet50"
    ),
    ("faster-rcnn-v2", "coco"): _torchvision(
        "fasterrcnn_resnet50_fpn_v2_coco-dd69338a", 167.104, 46.7, "resnet50"
    ),
}


def _timm(name: str, size: int, sha256: str) -> Remote:
    url = f"https://huggingface.co/timm/{name}/resolve/main/model.safetensors"
    return Remote(url, size, f"sha256:{sha256}", repository=f"timm/{name}")


IMAGENET = {
    "resnet18": _timm("resnet18.a1_in1k", 46_807_446, "80c49dee3da4822c009c5a7fe591e922"),
    "resnet50": _timm("resnet50.a1_in1k", 102_469_840, "773525d5821de224f8f30c33377b7a79"),
    "mobilenetv2": _timm("mobilenetv2_100.ra_in1k", 14_184_144, "55ea4fb3a96010b933710ebf44fc965b"),
    "mobilenetv3": _timm(
        "mobilenetv3_large_100.ra_in1k", 22_058_321, "f425af34cc1cead2b5d6211f789a1f30"
    ),
    "vgg16": _timm("vgg16.tv_in1k", 553_432_986, "57b026918159a6bf9faf8405c3a55190"),
}
"""The backbones that have ImageNet weights, by name."""


def best_published(name: str, backbone: object = None) -> str | None:
    """Return the dataset of a model's published weights, preferring "coco" to "voc", or None."""
    datasets = (dataset for dataset in ("coco", "voc") if find_entry(name, dataset, backbone))
    return next(datasets, None)


def find_entry(name: str, dataset: str, backbone: object) -> Entry | None:
    entry = CATALOGUE.get((name, dataset))
    return entry if entry and backbone in (None, entry.backbone) else None


def recognise(name: str, path: Path) -> Entry | None:
    """Return the model's entry whose file has the same name and size as `path`, if any."""
    entries = (entry for key, entry in CATALOGUE.items() if key[0] == name)
    return next((entry for entry in entries if entry.weights.resembles(path)), None)
