import numpy as np
import pytest
import timm as peers
import torch
from PIL import Image
from torch.nn import functional

import tfdet
from tfdet.backbones.build import build_backbone
from tfdet.weights.pytorch import timm

pytestmark = pytest.mark.slow


def peer_and_input(name, photo, size, **options):
    pixels = np.array(Image.open(photo).resize(size), "float32")[None]
    peer = peers.create_model(
        timm.IMAGENET[name].repository.removeprefix("timm/"), pretrained=True, **options
    ).eval()
    normalized = (pixels / 255 - peer.pretrained_cfg["mean"]) / peer.pretrained_cfg["std"]
    return peer.requires_grad_(False), pixels, torch.tensor(normalized).float().permute(0, 3, 1, 2)


def assert_equal_maps(ours, theirs):
    np.testing.assert_allclose(ours, theirs.permute(0, 2, 3, 1), atol=1e-3)


@pytest.mark.parametrize("name", timm.IMAGENET)
def test_backbones_match_timm(name, real_photos):
    peer, pixels, x = peer_and_input(name, real_photos[0], (160, 128), features_only=True)
    expected = dict(zip(peer.feature_info.reduction(), peer(x), strict=True))
    strides = (4, 8, 16) if name == "vgg16" else (4, 8, 16, 32)
    backbone = build_backbone(name, strides)
    timm.load_imagenet(backbone, name)
    for stride, ours in zip(strides, backbone(pixels), strict=True):
        assert_equal_maps(ours, expected[stride])


@pytest.mark.parametrize("name", ["mobilenetv2", "mobilenetv3"])
def test_ssdlite_taps_the_expansion_and_the_last_map(name, real_photos):
    peer, pixels, x = peer_and_input(name, real_photos[0], (160, 128))
    tapped = []
    peer.blocks[5][0].bn1.register_forward_hook(lambda *call: tapped.append(call[-1]))
    last = peer.forward_features(x)
    ours = tfdet.build_ssdlite(backbone=name, weights="imagenet").backbone(pixels)
    assert_equal_maps(ours[0], tapped[0])
    assert_equal_maps(ours[1], last)


def test_a_backbone_that_stops_early_takes_the_weights_that_it_has_layers_for():
    short = tfdet.build_ssd300(backbone="resnet18", weights="imagenet").backbone
    whole = tfdet.build_yolov3(backbone="resnet18", weights="imagenet").backbone
    np.testing.assert_array_equal(
        *(each.get_layer("layer3-1-conv2").kernel for each in (short, whole))
    )


def test_vgg16s_dense_layers_become_ssds_convolutions_and_the_box_head(real_photos):
    peer, pixels, x = peer_and_input("vgg16", real_photos[0], (224, 224))
    fc6, fc7, conv5 = peer.pre_logits.fc1, peer.pre_logits.fc2, peer.features[:-1](x)

    y = functional.max_pool2d(conv5, 3, 1, 1)
    y = functional.conv2d(y * 49 / 9, fc6.weight[::4, :, ::3, ::3], fc6.bias[::4], 1, 6, 6)
    y = functional.conv2d(y.relu() * 4, fc7.weight[::4, ::4], fc7.bias[::4]).relu()
    assert_equal_maps(tfdet.build_ssd300(weights="imagenet").backbone(pixels)[1], y)

    pooled = functional.max_pool2d(conv5, 2)
    head = tfdet.build_faster_rcnn(backbone="vgg16", weights="imagenet").head
    ours = head.get_layer("fc7")(head.get_layer("fc6")(pooled.permute(0, 2, 3, 1).numpy()))
    assert_equal_maps(ours, peer.pre_logits(pooled))
