"""The manual's samples run, on generated scenes in the place of real data, for one epoch."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import tfdet
from tfdet.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
ONLY_PARSED = re.compile(r"tfdet (import|compare|detect yolov3)|gs://|--model yolo9000|COCO")
"""These need other people's files or machines, or minutes; other tests run their like."""


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)
    return [code for kind, code in found if kind == language]


def commands(page):
    return re.findall(r"^\s*(tfdet .*)", "".join(blocks(page, "")), re.M)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_runs(page, workplace):
    names = {}
    for code in blocks(page, "python"):
        workplace.run(code, page, names)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, command, workplace):
    for line in commands(page):
        _, name, *words = shlex.split(re.sub(r"--minutes \d+", "--epochs 1", line), comments=True)
        if ONLY_PARSED.search(line):
            typer.main.get_command(app).commands[name].make_context(name, words)
            continue
        if name == "train":
            shutil.rmtree("runs", ignore_errors=True)
        workplace.provide(line)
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
