"""The necks of YOLOv2 and YOLOv3: the layers between the backbone and the output layers."""

from keras import KerasTensor, layers

from tfdet.layers.blocks import ConvBlock, Dropout, FeatureMaps, Upsample
from tfdet.layers.darknet import Reorg

LITE_DROPOUT = 0.4
LITE_WIDTHS = {32: 128, 16: 96, 8: 64}


def passthrough_neck(maps: FeatureMaps) -> FeatureMaps:
    """YOLOv2's neck, which rearranges the stride-16 map and joins it to the stride-32 map."""
    trunk = ConvBlock(1024, 3, name="trunk")(ConvBlock(1024, 3, name="trunk_start")(maps[32]))
    fine = Reorg(name="reorg")(ConvBlock(64, 1, name="passthrough")(maps[16]))
    return {32: ConvBlock(1024, 3, name="mix")(layers.Concatenate(name="join")([fine, trunk]))}


def single_neck(maps: FeatureMaps, width: int) -> FeatureMaps:
    return {32: ConvBlock(width, 3, name="mix")(maps[32])}


def full_neck(maps: FeatureMaps, spp: bool = False) -> FeatureMaps:
    """YOLOv3's neck: three pairs of convolutions at each scale, from coarsest to finest."""
    heads, trunk = {}, None
    for stride in (32, 16, 8):
        name = f"scale{stride}"
        x = join_coarser(maps[stride], trunk, name)
        for pair in range(3):
            trunk = ConvBlock(16 * stride, 1, name=f"{name}_reduce{pair}")(x)
            if spp and (stride, pair) == (32, 1):
                trunk = pyramid_pooling(trunk, f"{name}_spp")
            x = ConvBlock(32 * stride, 3, name=f"{name}_expand{pair}")(trunk)
        heads[stride] = x
    return heads


def tiny_neck(maps: FeatureMaps) -> FeatureMaps:
    trunk = ConvBlock(256, 1, name="scale32_reduce")(maps[32])
    return {
        32: ConvBlock(512, 3, name="scale32_expand")(trunk),
        16: ConvBlock(256, 3, name="scale16_expand")(join_coarser(maps[16], trunk, "scale16")),
    }


def lite_neck(maps: FeatureMaps) -> FeatureMaps:
    """A narrow top-down path, then a bottom-up path that gives large boxes fine detail."""
    trunks, x = {}, None
    for stride, width in LITE_WIDTHS.items():
        name = f"scale{stride}"
        # Without dropout, the model memorises a small dataset, including its labelling mistakes.
        features = Dropout(LITE_DROPOUT, (None, 1, 1, None), name=f"{name}_dropout")(maps[stride])
        x = ConvBlock(width, 1, name=f"{name}_reduce")(join_coarser(features, x, name))
        if stride == 32:
            x = pyramid_pooling(x, f"{name}_spp")
        x = trunks[stride] = ConvBlock(width, 3, name=f"{name}_mix")(x)
    heads = {}
    for stride, width in reversed(LITE_WIDTHS.items()):
        name = f"scale{stride}"
        if stride > 8:
            x = ConvBlock(LITE_WIDTHS[stride // 2], 3, stride=2, name=f"{name}_down")(x)
            x = layers.Concatenate(name=f"{name}_rejoin")([x, trunks[stride]])
            x = ConvBlock(width, 1, name=f"{name}_merge")(x)
        x = heads[stride] = ConvBlock(width, 3, name=f"{name}_expand")(x)
    return heads


def join_coarser(x: KerasTensor, coarser: KerasTensor | None, name: str) -> KerasTensor:
    if coarser is None:
        return x
    coarser = ConvBlock(coarser.shape[-1] // 2, 1, name=f"{name}_lateral")(coarser)
    return layers.Concatenate(name=f"{name}_join")([Upsample(name=f"{name}_up")(coarser), x])


def pyramid_pooling(x: KerasTensor, name: str) -> KerasTensor:
    """Join the map with its 5x5, 9x9 and 13x13 max pools, computed as three chained 5x5 pools."""
    pooled = [x]
    for size in (5, 9, 13):
        pooled.insert(0, layers.MaxPooling2D(5, 1, "same", name=f"{name}_pool{size}")(pooled[0]))
    return ConvBlock(x.shape[-1], 1, name=name)(layers.Concatenate(name=f"{name}_join")(pooled))
