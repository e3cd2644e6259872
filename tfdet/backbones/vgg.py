"""VGG-16, with layers named as in its paper."""

from keras import KerasTensor, layers

from tfdet.layers.blocks import ConvBlock, FeatureMaps, imagenet_normalize

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""The number of filters and of convolutions in each stage."""


def vgg16(images: KerasTensor) -> FeatureMaps:
    """Return the stride 1 to 16 maps of VGG-16."""
    x, maps = imagenet_normalize(images), {}
    for stage, (width, depth) in enumerate(STAGES, start=1):
        if stage > 1:  # "same" rounds up, which takes SSD300 from 75 to 38
            x = layers.MaxPooling2D(2, padding="same", name=f"pool{stage - 1}")(x)
        for index in range(1, depth + 1):
            x = ConvBlock(width, 3, 1, "relu", normalize=False, name=f"conv{stage}_{index}")(x)
        maps[2 ** (stage - 1)] = x
    return maps


def atrous_vgg16(images: KerasTensor) -> FeatureMaps:
    """Return the maps of SSD's VGG-16, in which fc6 and fc7 are convolutions at stride 16."""
    maps = vgg16(images)
    x = layers.MaxPooling2D(3, 1, padding="same", name="pool5")(maps[16])
    x = ConvBlock(1024, 3, 1, "relu", normalize=False, dilation=6, name="fc6")(x)
    return maps | {16: ConvBlock(1024, 1, 1, "relu", normalize=False, name="fc7")(x)}
