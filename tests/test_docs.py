"""The manual's samples run, on generated scenes in the place of real data, for one epoch."""

import json
import re
import shlex
import shutil
from pathlib import Path

import keras
import pytest
import typer
from helpers import small_two_stage, write_video
from PIL import Image

import tfdet
from tfdet.cli.main import app
from tfdet.data.scenes import SHAPES, write_scenes

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
CELLS = ["RBC", "WBC", "Platelets"]
ONLY_PARSED = re.compile(r"tfdet (import|compare|detect yolov3)|gs://|--model yolo9000|COCO")
"""These need other people's files or machines, or minutes; other tests run their like."""


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)
    return [code for kind, code in found if kind == language]


def commands(page):
    return re.findall(r"^\s*(tfdet .*)", "".join(blocks(page, "")), re.M)


def write_dataset(folder, names):
    for seed, split in enumerate(("train", "val", "test")):
        write_scenes(folder / split, 4, size=(120, 160), seed=seed)
        text = (file := folder / split / "annotations.json").read_text()
        for shape, name in zip(SHAPES, names, strict=True):
            text = text.replace(json.dumps(shape), json.dumps(name))
        file.write_text(text)


@pytest.fixture
def workplace(trained, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image.Image, "show", lambda image: None)
    write_dataset(tmp_path / "BCCD", CELLS)
    write_dataset(tmp_path / "pets", ["dog", "cat", "poodle"])
    for name in (
        "a.jpg",
        "b.png",
        "photo.jpg",
        "photos/c.jpg",
        "trips/x/d.jpg",
        "breeds/terrier/e.jpg",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(photos[0]).save(name)
    Image.open(photos[0]).resize((320, 240)).save("slide.jpg")
    write_video("clip.mp4", [Image.open(photos[0])] * 2, [0, 40])
    model = trained.twin()
    model.settings = model.settings.updated(class_names=CELLS)
    Path("runs/cells").mkdir(parents=True)
    model.save("runs/cells/model.keras")


@pytest.mark.slow
@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_runs(page):
    names = {"tfdet": tfdet, "keras": keras, "model": small_two_stage(), "__name__": "sample"}
    for code in blocks(page, "python"):
        exec(compile(re.sub(r"epochs=\d+", "epochs=1", code), page, "exec"), names)


@pytest.mark.slow
@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, command):
    for line in commands(page):
        _, name, *words = shlex.split(re.sub(r"--minutes \d+", "--epochs 1", line), comments=True)
        if ONLY_PARSED.search(line):
            typer.main.get_command(app).commands[name].make_context(name, words)
            continue
        if name == "train":
            shutil.rmtree("runs")
        code, _, errors = command(name, *words)
        assert code == 0, (line, errors)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"]\((?!http)([^#)]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")
    ):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_api_page_has_every_public_name():
    text = PAGES["api.md"].read_text("utf-8")
    assert [name for name in tfdet.__all__ if not re.search(rf"`{name}\b", text)] == []
