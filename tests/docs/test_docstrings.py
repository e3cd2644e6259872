"""`help()` explains every argument of every public name, and each example runs."""

import annotationlib
import dataclasses
import inspect
import re
import textwrap

import pytest

import tfdet
from tfdet.models.faster_rcnn.model import FasterRCNN

METHODS = {
    tfdet.Detector: "detect finder compile fit predict export with_classes freeze unfreeze",
    FasterRCNN: "detect proposer",
    tfdet.Dataset: "pipeline classifier_pipeline hold_out for_classes",
    tfdet.Detections: "select draw to_dict to_columns",
    tfdet.Sample: "image draw",
}
PUBLIC = {
    name: each
    for module in (tfdet, tfdet.losses, tfdet.callbacks)
    for name in module.__all__
    if callable(each := getattr(module, name))
} | {
    f"{owner.__name__}.{name}": getattr(owner, name)
    for owner, names in METHODS.items()
    for name in names.split()
}


def section(thing, *titles):
    pattern = rf"^(?:{'|'.join(titles)}):\n((?:(?: .*)?\n)*)"
    return textwrap.dedent("".join(re.findall(pattern, inspect.getdoc(thing) + "\n", re.M)))


def examples(thing):
    return re.findall(r"^```python\n(.*?)^```", section(thing, "Example"), re.M | re.S)


def signature(thing):
    return inspect.signature(thing, annotation_format=annotationlib.Format.STRING)


def arguments(thing):
    if dataclasses.is_dataclass(thing):
        return {field.name for field in dataclasses.fields(thing)}
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return set()
    return set(signature(thing).parameters) - {"self"}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_is_complete(name):
    thing = PUBLIC[name]
    explained = re.findall(r"^\**(\w+):", section(thing, "Args", "Attributes"), re.M)
    assert arguments(thing) - set(explained) == set()
    if not inspect.isclass(thing) and signature(thing).return_annotation != "None":
        assert section(thing, "Returns")
    assert examples(thing)


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, workplace):
    for code in examples(PUBLIC[name]):
        workplace.run(code, name, {})
