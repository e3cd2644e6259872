"""ResNet-18 and ResNet-50, with layers named after timm's."""

from keras import KerasTensor, layers

from tfdet.layers.blocks import ConvBlock, FeatureMaps, imagenet_normalize


def resnet18(images: KerasTensor) -> FeatureMaps:
    """Return the stride 4 to 32 maps of ResNet-18."""
    return resnet(images, (2, 2, 2, 2), bottleneck=False)


def resnet50(images: KerasTensor) -> FeatureMaps:
    """Return the stride 4 to 32 maps of ResNet-50."""
    return resnet(images, (3, 4, 6, 3), bottleneck=True)


def resnet(images: KerasTensor, depths: tuple[int, ...], bottleneck: bool) -> FeatureMaps:
    x = ConvBlock(64, 7, 2, "relu", name="conv1")(imagenet_normalize(images))
    # After a ReLU, padding with zeros is the same as padding with minus infinity.
    x = layers.MaxPooling2D(3, 2, name="pool")(layers.ZeroPadding2D(1, name="pool_pad")(x))
    maps = {}
    for stage, depth in enumerate(depths, start=1):
        for block in range(depth):
            stride = 2 if stage > 1 and block == 0 else 1
            x = residual_block(x, 32 * 2**stage, stride, bottleneck, f"layer{stage}-{block}")
        maps[2 * 2**stage] = x
    return maps


def residual_block(
    x: KerasTensor, width: int, stride: int, bottleneck: bool, name: str
) -> KerasTensor:
    if bottleneck:
        y = ConvBlock(width, 1, 1, "relu", name=f"{name}-conv1")(x)
        y = ConvBlock(width, 3, stride, "relu", name=f"{name}-conv2")(y)
        y = ConvBlock(4 * width, 1, 1, "linear", name=f"{name}-conv3")(y)
    else:
        y = ConvBlock(width, 3, stride, "relu", name=f"{name}-conv1")(x)
        y = ConvBlock(width, 3, 1, "linear", name=f"{name}-conv2")(y)
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = ConvBlock(y.shape[-1], 1, stride, "linear", name=f"{name}-downsample-0")(x)
    return layers.ReLU(name=f"{name}-relu")(layers.Add(name=f"{name}-add")([y, x]))
