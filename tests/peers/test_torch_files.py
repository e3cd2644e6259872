"""The checkpoint reader, on files that PyTorch itself writes."""

import argparse
import io
import os
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

import tfdet
from tfdet.weights.pytorch.checkpoint import read_checkpoint

pytestmark = pytest.mark.slow
formats = pytest.mark.parametrize("zipped", [True, False], ids=["zipped", "legacy"])


def saved(value, path, zipped, **options):
    torch.save(value, path, _use_new_zipfile_serialization=zipped, **options)
    return path


def awkward_tensors():
    whole = torch.randn(4, 6, 5, generator=torch.Generator().manual_seed(0)) * 9
    kinds = "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "bool"
    return {name: whole.to(getattr(torch, name)) for name in kinds} | {
        "whole": whole,
        "view": whole[1:, ::2, 3],
        "turned": whole.permute(2, 0, 1),
        "expanded": whole[0, 0].expand(3, 5),
        "scalar": whole[2, 2, 2],
        "empty": whole[:0],
        "parameter": torch.nn.Parameter(whole.clone()),
        "ключ": whole.abs().to(torch.uint8),
    }


def assert_same(found, expected):
    assert list(found) == list(expected)
    for key, tensor in expected.items():
        np.testing.assert_array_equal(found[key], tensor.detach().float().numpy(), strict=True)


@formats
@pytest.mark.parametrize("protocol", [2, 5])
def test_every_kind_of_tensor_reads_as_it_was_saved(zipped, protocol, tmp_path):
    path = saved(awkward_tensors(), tmp_path / "a.pth", zipped, pickle_protocol=protocol)
    assert_same(read_checkpoint(path), awkward_tensors())


def test_safetensors_need_no_torch_for_bfloat16(tmp_path):
    state = {"a": awkward_tensors()["bfloat16"]}
    safetensors.torch.save_file(state, tmp_path / "a.safetensors")
    assert_same(read_checkpoint(tmp_path / "a.safetensors"), state)


@formats
def test_what_training_scripts_save_beside_the_model_is_passed_over(zipped, tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 1), torch.nn.BatchNorm2d(2))
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(1, 3, 2, 2)).sum().backward()
    optimizer.step()
    checkpoint = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "schedule": torch.optim.lr_scheduler.MultiStepLR(optimizer, [3]).state_dict(),
        "args": argparse.Namespace(device=torch.device("cpu"), dtype=torch.float16, seen={1}),
        "notes": (torch.Size([2]), b"bytes", b""),
    }
    assert_same(read_checkpoint(saved(checkpoint, tmp_path / "a.pt", zipped)), model.state_dict())


@formats
@pytest.mark.parametrize("call", [os.mkdir, eval, torch.load, torch.storage._load_from_bytes])
def test_a_file_that_names_anything_else_is_refused(call, zipped, tmp_path):
    class Call:
        def __reduce__(self):
            return call, (str(tmp_path / "ran"),)

    with pytest.raises(tfdet.WeightsError, match=rf"a\.pth holds '.*{call.__name__}'.*state_dict"):
        read_checkpoint(saved({"model": Call()}, tmp_path / "a.pth", zipped))
    assert not (tmp_path / "ran").exists()


def test_a_whole_pickled_module_is_refused(tmp_path):
    with pytest.raises(tfdet.WeightsError, match=r"torch\.nn\.modules\.linear\.Linear"):
        read_checkpoint(saved(torch.nn.Linear(1, 1), tmp_path / "a.pth", True))


@pytest.mark.parametrize(
    ("offset", "shape", "strides", "cause"),
    [
        (1, (4,), (1,), "past its data"),
        (0, (5,), (2**62,), "past its data"),
        (0, (2,), (-1,), "impossible shape"),
        (0, (10**6, 10**6), (0, 0), "more than 1,000,000,000"),
    ],
)
def test_a_tensor_cannot_reach_outside_its_data(offset, shape, strides, cause, tmp_path):
    class Wrong:
        def __reduce__(self):
            rebuild, (storage, *_) = torch.zeros(4).__reduce_ex__(2)
            return rebuild, (storage, offset, shape, strides, False, {})

    with pytest.raises(tfdet.WeightsError, match=cause):
        read_checkpoint(saved({"a": Wrong()}, tmp_path / "a.pth", True))


def test_a_pickle_cannot_ask_for_gigabytes(tmp_path):
    huge_index = pickle.NONE + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f" + pickle.STOP
    with zipfile.ZipFile(tmp_path / "a.pth", "w") as archive:
        archive.writestr("a/data.pkl", huge_index)
    with pytest.raises(tfdet.WeightsError, match="impossible index"):
        read_checkpoint(tmp_path / "a.pth")


@formats
def test_damage_is_refused_by_name_or_harms_nothing_that_could_be_checked(zipped, tmp_path):
    whole = saved(state := awkward_tensors(), io.BytesIO(), zipped).getvalue()
    rng, path, refused = np.random.default_rng(0), tmp_path / "a.pth", 0
    for trial in range(600):
        at, length, is_cut = rng.integers(len(whole)), rng.integers(1, 9), trial % 3 == 0
        path.write_bytes(whole[:at] + (b"" if is_cut else rng.bytes(length) + whole[at + length :]))
        try:
            found = read_checkpoint(path)
        except tfdet.WeightsError as error:
            refused += "a.pth" in str(error)
        else:
            assert not is_cut
            if zipped:  # the legacy format has no checksums
                assert_same(found, state)
    assert refused > 250
