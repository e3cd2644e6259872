"""The backbones of the YOLO papers."""

from keras import KerasTensor, layers

from tfdet.layers.blocks import ConvBlock, FeatureMaps

# Each stage's convolutions, as filters and kernel size.
EXTRACTION_STAGES = (
    [(192, 3)],
    [(128, 1), (256, 3), (256, 1), (512, 3)],
    [(256, 1), (512, 3)] * 4 + [(512, 1), (1024, 3)],
    [(512, 1), (1024, 3)] * 2,
)


def darknet53(images: KerasTensor) -> FeatureMaps:
    """Return the stride 8, 16 and 32 maps of Darknet-53."""
    x = ConvBlock(32, 3, name="stem")(unit_range(images))
    maps = {}
    for level, blocks in enumerate((1, 2, 8, 8, 4), start=1):
        x = maps[2**level] = residual_stage(x, 32 * 2**level, blocks, name=f"stage{level}")
    return {stride: maps[stride] for stride in (8, 16, 32)}


def residual_stage(x: KerasTensor, filters: int, blocks: int, name: str) -> KerasTensor:
    x = ConvBlock(filters, 3, stride=2, name=f"{name}_down")(x)
    for block in range(blocks):
        y = ConvBlock(filters // 2, 1, name=f"{name}_{block}_reduce")(x)
        y = ConvBlock(filters, 3, name=f"{name}_{block}_expand")(y)
        x = layers.Add(name=f"{name}_{block}_add")([x, y])
    return x


def darknet19(images: KerasTensor) -> FeatureMaps:
    """Return the stride 2 to 32 maps of Darknet-19."""
    x = ConvBlock(32, 3, name="stem")(unit_range(images))
    maps = {}
    for level, bottlenecks in enumerate((0, 1, 1, 2, 2), start=1):
        filters, name = 32 * 2**level, f"stage{level}"
        x = layers.MaxPooling2D(2, padding="same", name=f"{name}_pool")(x)
        x = ConvBlock(filters, 3, name=name)(x)
        for block in range(bottlenecks):
            x = ConvBlock(filters // 2, 1, name=f"{name}_{block}_reduce")(x)
            x = ConvBlock(filters, 3, name=f"{name}_{block}_expand")(x)
        maps[2**level] = x
    return maps


def darknet_tiny(images: KerasTensor, last_stride: int = 1) -> FeatureMaps:
    """Return tiny YOLO's last two maps, at strides 16 and `32 * last_stride`."""
    x, maps = unit_range(images), {}
    for level in range(6):
        x = maps[2**level] = ConvBlock(16 * 2**level, 3, name=f"conv{level}")(x)
        x = layers.MaxPooling2D(2, 2 if level < 5 else last_stride, "same", name=f"pool{level}")(x)
    return {16: maps[16], 32 * last_stride: ConvBlock(1024, 3, name="conv6")(x)}


def extraction(images: KerasTensor, normalize: bool = True) -> FeatureMaps:
    """Return the stride 4 to 32 maps of YOLOv1's first 20 convolutions."""
    x = ConvBlock(64, 7, stride=2, normalize=normalize, name="stem")(unit_range(images))
    maps = {}
    for level, stage in enumerate(EXTRACTION_STAGES, start=2):
        x = layers.MaxPooling2D(2, padding="same", name=f"stage{level}_pool")(x)
        for index, (filters, size) in enumerate(stage):
            x = ConvBlock(filters, size, normalize=normalize, name=f"stage{level}_{index}")(x)
        maps[2**level] = x
    return maps


def unit_range(images: KerasTensor) -> KerasTensor:
    return layers.Rescaling(1 / 255, name="normalize")(images)
