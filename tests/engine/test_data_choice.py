"""Which images a run learns from, and which it is scored on."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import sample, tiny_model
from PIL import Image
from runs import log_of, signal_at

import tfdet
from tfdet.data.dataset import Dataset
from tfdet.data.scenes import SHAPES
from tfdet.engine import data_choice
from tfdet.engine.data_choice import DataChoice
from tfdet.imaging.read import read_image


def frames(lengths, seed=0):
    """Clips that pan slowly, with noise and changing light. A frame's name is its clip's number."""
    rng, samples = np.random.default_rng(seed), []
    for clip, length in enumerate(lengths):
        scene = Image.fromarray(rng.integers(40, 200, (6, 6 + length // 10, 3), "uint8"))
        scene = np.asarray(scene.resize((scene.width * 10 + 10, 60), Image.Resampling.BICUBIC))
        for frame in range(length):
            pixels = scene[:, frame : frame + 60] * rng.uniform(0.8, 1.1)
            pixels = (pixels + rng.normal(0, 4, pixels.shape)).clip(0, 255).astype("uint8")
            one = sample([[5, 5, 30, 30]], [0], path=f"{clip}-{frame}", size=(60, 60))
            samples.append(replace(one, embedded=pixels[:, :: rng.choice([1, -1])]))
    return samples


def held_out(samples, seed=0):
    return DataChoice(Dataset(samples, SHAPES)).load(seed)


@pytest.mark.parametrize("lengths", [[1] * 120, [5] * 40, [40] * 5, [1] * 60 + [30, 9, 9, 2] * 3])
@pytest.mark.parametrize("seed", range(2))
def test_the_frames_of_a_clip_stay_on_one_side(lengths, seed):
    samples = np.random.default_rng(seed).permutation(frames(lengths, seed)).tolist()
    training, validation = held_out(samples, seed)
    clips = [{each.path.name.split("-")[0] for each in part} for part in (training, validation)]
    assert not clips[0] & clips[1]
    assert 0.05 <= len(validation) / len(samples) <= 0.2


def test_of_one_long_clip_the_end_is_held_out():
    samples = frames([120])
    assert held_out(samples)[1].samples == samples[-12:]


@pytest.mark.parametrize("lengths", [[120], [12] * 10])
def test_no_class_is_held_out_whole(lengths):
    """Photos that are taken class by class, against one background or in a burst for each."""
    samples = [replace(x, labels=np.int32([at // 12])) for at, x in enumerate(frames(lengths))]
    training, validation = DataChoice(Dataset(samples, list("abcdefghij"))).load(0)
    assert np.bincount([each.labels[0] for each in training], minlength=10).min() >= 6
    assert len(validation) >= 10


def test_a_long_clip_does_not_lift_the_limit_on_held_out_images(monkeypatch):
    monkeypatch.setattr(data_choice, "MAX_HELD_OUT", 12)
    assert len(held_out(frames([40] * 4))[1]) == 12


def test_validation_never_comes_from_the_test_split_or_the_training_images(scenes, tmp_path):
    for split in ("train", "test"):
        (tmp_path / split).symlink_to(scenes / split)
    for data, split, total, wanted in (
        (tmp_path, None, 400, 40),
        (scenes, "trainval", 416, 42),
        (scenes, None, 416, 16),
    ):
        training, validation = DataChoice(data, split).load(0)
        assert len(training) + len(validation) == total
        assert wanted <= len(validation) <= 1.5 * wanted
        assert not {s.path for s in training} & {s.path for s in validation}
        assert "test" not in {s.path.parent.name for s in validation}
    assert DataChoice(scenes, val_split="none").load(0)[1] is None


def damage(file):
    """Overwrite 512 bytes in the middle, so that the header and the end stay whole."""
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    while True:
        content = whole[: len(whole) // 2] + rng.bytes(512) + whole[len(whole) // 2 + 512 :]
        try:
            read_image(content)
        except tfdet.ImageError:
            return file.write_bytes(content)


@pytest.fixture
def damaged(scenes, tmp_path):
    tfdet.convert(scenes / "val", "yolo", tmp_path / "data")
    file = sorted((tmp_path / "data").rglob("*.jpg"))[3]
    damage(file)
    return file


def test_check_finds_a_jpeg_that_is_damaged_in_the_middle(damaged, tmp_path):
    report = tfdet.check(tmp_path / "data")
    assert not report["ok"]
    assert [each["file"] for each in report["problems"]] == [str(damaged)]


def test_training_skips_a_damaged_image_and_resumes_without_it(damaged, tmp_path, capsys):
    data, out = tmp_path / "data", tmp_path / "run"
    options = {"epochs": 2, "resume": True, "report": False, "val_split": "none"}
    with pytest.raises(KeyboardInterrupt):
        tfdet.train(tiny_model(), data, out, callbacks=signal_at(3), **options)
    assert f"Skipping {damaged}: " in capsys.readouterr().err
    for file in list(data.rglob(f"{damaged.stem}.*")):
        file.unlink()
    tfdet.train(tiny_model(), data, out, **options)
    assert "Resuming at step 3" in capsys.readouterr().err
    assert len(log_of(out)) == 2


def test_validation_in_plain_fit_skips_a_damaged_image(damaged, tmp_path, capsys):
    assert len(tfdet.callbacks.MeanAveragePrecision(tmp_path / "data").data) == 15
    assert f"Skipping {damaged}: " in capsys.readouterr().err


@pytest.mark.parametrize("training", [True, False])
def test_a_pipeline_skips_a_damaged_image(training, damaged, tmp_path, capsys):
    data = tfdet.load_dataset(tmp_path / "data")
    assert len(list(data.pipeline(tiny_model(), training=training))) == 2
    assert f"Skipping {damaged}: " in capsys.readouterr().err
