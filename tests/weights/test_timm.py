import numpy as np
import pytest
from safetensors.numpy import save

import tfdet
from tfdet.weights.pytorch import timm


def test_a_failed_download_never_falls_back_to_random_weights(monkeypatch):
    def offline(*arguments):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm, "hf_hub_download", offline)
    with pytest.raises(tfdet.WeightsError, match=r"no route.*--weights none"):
        tfdet.build_yolov3(variant="lite", weights="imagenet")


def test_a_backbone_in_the_users_folder_is_used_and_named_if_it_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDET_WEIGHTS", str(tmp_path))
    (file := tmp_path / "timm/resnet18.a1_in1k/model.safetensors").parent.mkdir(parents=True)
    file.write_bytes(save({"conv1.weight": np.ones((64, 3, 7, 7), "float32")})[:-9])
    with pytest.raises(tfdet.WeightsError, match=f"{file} is damaged"):
        timm.load_imagenet(None, "resnet18")
