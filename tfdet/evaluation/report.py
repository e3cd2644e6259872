"""Write a self-contained HTML report on a model's scores and errors."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tfdet.common.files import written_whole
from tfdet.data.dataset import Dataset
from tfdet.detection.detections import Detections
from tfdet.evaluation import plots
from tfdet.evaluation.coco import coco_metrics
from tfdet.evaluation.mistakes import CORRECT, KINDS, NOTHING, Curve, Verdict, curves, verdict
from tfdet.evaluation.voc import envelope
from tfdet.imaging.draw import class_colour

WORST_IMAGES, PICTURE_SIDE = 8, 560
MOST_CONFUSED = 20
OTHERS = -2


def write_report(
    path: Path,
    data: Dataset,
    found: Sequence[Detections],
    title: str,
    subject: str,
    log: Path | None = None,
    metrics: dict[str, Any] | None = None,
) -> None:
    """Write the report on a dataset's detections.

    Args:
        path: The HTML file to write.
        data: The ground truth.
        found: The detections for each image, whose labels index `data.class_names`.
        title: The page's heading.
        subject: A description of the images to follow their count, such as "validation images".
        log: The `log.csv` of the run that trained the model, if there is one.
        metrics: COCO's metrics for `found`, if they have been computed already.
    """
    metrics = metrics or coco_metrics(data, found)
    overall, by_class = curves(data, found)
    threshold = overall.best_threshold
    verdicts = [verdict(*pair, threshold) for pair in zip(data, found, strict=True)]
    faulty = sorted(verdicts, key=lambda each: -each.errors.total())[:WORST_IMAGES]
    classes = [
        {"name": (name := data.class_names[label]), "objects": curve.objects, "line": _line(curve)}
        | metrics["per_class"][name]
        | curve.at(threshold)
        | {"own_threshold": np.floor(1000 * curve.best_threshold) / 1000}
        for label, curve in by_class.items()
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = pages.get_template("report.html").render(
        title=title,
        subject=f"{len(data)} {subject}",
        objects=overall.objects,
        metrics=metrics,
        threshold=np.floor(1000 * threshold) / 1000,
        best=overall.at(threshold),
        training=log and _training_curves(log),
        thresholds=_embedded(plots.threshold_curves(overall)),
        classes=sorted(classes, key=lambda row: row["AP"]),
        kinds=KINDS,
        errors=sum((each.errors for each in verdicts), Counter[str]()),
        confusion=_confusion(verdicts, data.class_names),
        worst=[_pictures(each, data.class_names) for each in faulty if each.errors],
    )
    with written_whole(path) as draft:
        draft.write_text(page, "utf-8", errors="replace")  # File names may be invalid Unicode.


def _training_curves(log: Path) -> str | None:
    if not log.is_file():
        return None
    with log.open(encoding="utf-8-sig", errors="replace") as file:
        table = np.genfromtxt(file, delimiter=",", names=True, ndmin=1, invalid_raise=False)
    columns = {name: table[name] for name in table.dtype.names or ()}
    return _embedded(plots.training_curves(columns)) if {"epoch", "loss"} <= {*columns} else None


def _line(curve: Curve) -> str:
    """Return a precision-recall curve as SVG polyline points in a 100x100 box."""
    shares = np.linspace(0, 1, 51)
    precisions = np.append(envelope(curve.precision), 0)[np.searchsorted(curve.recall, shares)]
    return " ".join(
        f"{x:.0f},{100 - y:.0f}" for x, y in 100 * np.column_stack([shares, precisions])
    )


def _confusion(verdicts: Sequence[Verdict], names: Sequence[str]) -> dict[str, Any]:
    """Return the confusion matrix. Beyond the most confused classes, the rest are merged."""
    counts, errors = Counter[tuple[int, int]](), Counter[int]()
    for each in verdicts:
        counts.update(each.confusion)
    for pair, count in counts.items():
        errors.update(dict.fromkeys({*pair} - {NOTHING}, count * (pair[0] != pair[1])))
    titles = {label: names[label] for label in sorted(dict(errors.most_common(MOST_CONFUSED)))}
    titles |= {OTHERS: "(others)"} if len(errors) > MOST_CONFUSED else {}
    titles[NOTHING] = "(nothing)"
    cells = Counter[tuple[int, ...]]()
    for pair, count in counts.items():
        cells[tuple(label if label in titles else OTHERS for label in pair)] += count
    rows = [[cells[truth, guess] for guess in titles] for truth in titles]
    return {"names": list(titles.values()), "rows": rows}


def _pictures(verdict: Verdict, names: Sequence[str]) -> dict[str, Any]:
    """Draw an image's ground truth and detections. To avoid clutter, only errors get captions."""
    sample, found = verdict.sample, verdict.found
    named = np.array(names, object)
    truth = replace(found, boxes=sample.boxes, labels=sample.labels, names=named[sample.labels])
    missed = ["missed" if is_missed else None for is_missed in verdict.missed]
    wrong = [
        None if kind == CORRECT else f"{score:.2f}: {kind}"
        for kind, score in zip(verdict.kinds, found.scores, strict=True)
    ]
    return {
        "name": sample.path.name,
        "errors": verdict.errors,
        "key": {
            names[at]: class_colour(at) for at in np.union1d(sample.labels, found.labels).tolist()
        },
        "truth": _embedded(truth.draw_with(missed, PICTURE_SIDE)),
        "found": _embedded(
            replace(found, names=named[found.labels]).draw_with(wrong, PICTURE_SIDE)
        ),
    }


def _embedded(picture: Figure | Image.Image) -> str:
    file = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date")))
    else:
        picture.save(file, "JPEG", quality=85)
    kind = "svg+xml" if isinstance(picture, Figure) else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
