import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import detections, offline, sample

import tfdet
from tfdet.evaluation.mistakes import NOTHING, curves, verdict
from tfdet.evaluation.report import write_report

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = "<img src=x onerror=document.title='ran'>.jpg"


def square(x, side=100):
    return [x, 0, x + side, side]


def test_each_kind_of_error_is_told_apart():
    truth = sample([square(x) for x in (0, 200, 400, 600, 800)], [0] * 5, crowd=[0, 0, 0, 0, 1])
    found = detections(
        [
            square(0),
            square(5),
            square(200),
            square(400, 50),
            square(1000),
            square(800),
            square(600),
        ],
        [0.9, 0.8, 0.7, 0.6, 0.5, 0.45, 0.1],
        [0, 0, 1, 0, 1, 0, 0],
    )
    result = verdict(truth, found, 0.4)
    assert result.kinds == ["correct", "duplicate", "class", "location", "background"]
    assert result.missed.tolist() == [False, False, False, True, False]
    assert result.confusion == {
        (0, 0): 1,
        (0, 1): 1,
        (0, NOTHING): 2,
        (NOTHING, 0): 2,
        (NOTHING, 1): 1,
    }


@pytest.mark.parametrize("seed", range(5))
def test_no_other_threshold_has_a_better_f1(seed):
    rng, places = np.random.default_rng(seed), range(0, 6000, 200)
    data = tfdet.Dataset([sample([square(x) for x in places[:20]], [0] * 20)], ["a"])
    scores = rng.integers(1, 10, 30) / 10
    found = detections([square(x) for x in places], scores, [0] * 30)
    curve, _ = curves(data, [found])
    f1 = {at: 2 * (scores[:20] >= at).sum() / (20 + (scores >= at).sum()) for at in scores}
    assert f1[round(curve.best_threshold, 1)] == max(f1.values())
    assert curve.at(curve.best_threshold)["F1"] == pytest.approx(max(f1.values()))


def test_a_run_and_eval_both_report_with_the_curves(run, scenes, command, tmp_path):
    assert "16 validation images" in (page := (run / "report.html").read_text())
    command("eval", run / "model.keras", scenes, "--report", tmp_path / "r.html")
    figure = f"{tfdet.evaluate(run, scenes)['AP50']:.3f}"
    assert f"<dt>AP50</dt><dd>{figure}<" in (again := (tmp_path / "r.html").read_text())
    assert all("<h2>Training</h2>" in each for each in (page, again))


def test_no_detections_and_many_classes_still_make_a_page(scenes, tmp_path):
    samples = tfdet.load_dataset(scenes, "test")
    many = [replace(each, labels=each.labels * 0 + at) for at, each in enumerate(samples)]
    found = [replace(detections([], [], []), source=each.path) for each in many]
    data = tfdet.Dataset(many, list(map(str, range(len(many)))))
    write_report(tmp_path / "r.html", data, found, "None", "images")
    assert "(others)" in (tmp_path / "r.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_class_that_the_best_threshold_loses_is_named(scenes, tmp_path):
    boxes = [[x, 0, x + 9, 9] for x in range(0, 100, 10)]
    data = tfdet.make_dataset([next(scenes.rglob("*.jpg"))], [boxes], [["common"] * 9 + ["rare"]])
    wrong = [[x, 50, x + 9, 59] for x in range(0, 100, 10)]
    found = detections(boxes + wrong, [0.9] * 9 + [0.125] + [0.5] * 10, [0] * 9 + [1] + [0] * 10)
    found = replace(found, source=data[0].path, height=120, width=160)
    write_report(page := tmp_path / "a.html", data, [found], "Model", "images")
    assert re.findall(r"no <bdi>(\w+)</bdi> is found.*?([\d.]+)\. ", page.read_text(), re.S) == [
        ("rare", "0.125")
    ]


def test_in_a_browser_names_stay_text(trained, scenes, tmp_path):
    model, names = trained.twin(), [SCRIPT, "a & $b^$", "猫"]
    model.settings = model.settings.updated(class_names=names)
    samples = [
        replace(each, path=Path(IMAGE), embedded=each.path.read_bytes(), labels=each.labels[::-1])
        for each in tfdet.load_dataset(scenes, "val")
    ]
    tfdet.evaluate(model, tfdet.Dataset(samples, names), report=(page := tmp_path / "r.html"))
    # The page's own policy forbids scripts too, and would hide a fault in the escaping.
    source = re.sub(r'<meta http-equiv="Content-Security-Policy".*', "", page.read_text("utf-8"))
    probe = """<script>onload = () => document.body.append(["", document.scripts.length,
        [...document.images].filter(each => !each.naturalWidth).length, document.title].join("|"))
        </script>"""
    page.write_text(source + probe, "utf-8")
    flags = "--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={tmp_path}/profile"
    # Its own sandbox cannot start as the root of the network that it is given.
    shown = offline("chromium", *flags, "--no-sandbox", "--dump-dom", page.as_uri(), timeout=60)
    assert "|1|0|yolov3-lite" in shown
    assert all(f">{html.escape(text, False)}</bdi>" in shown for text in (*names, IMAGE))
    assert not re.search(r'(src|href)="(?!data:)', source)
