"""The feature pyramid network."""

from keras import layers

from tfdet.layers.blocks import ConvBlock, FeatureMaps, Upsample


def feature_pyramid(maps: FeatureMaps, width: int, normalize: bool) -> FeatureMaps:
    """Return an FPN's maps, all with `width` channels, plus one extra level at the top."""
    pyramid, coarser = {}, None
    for stride in sorted(maps, reverse=True):
        x = ConvBlock(width, 1, 1, "linear", normalize=normalize, name=f"lateral{stride}")(
            maps[stride]
        )
        if coarser is not None:
            x = layers.Add(name=f"merge{stride}")([x, Upsample(name=f"up{stride}")(coarser)])
        coarser = x
        pyramid[stride] = ConvBlock(
            width, 3, 1, "linear", normalize=normalize, name=f"smooth{stride}"
        )(x)
    top = max(maps)
    pyramid[2 * top] = layers.MaxPooling2D(1, 2, name="subsample")(pyramid[top])
    return dict(sorted(pyramid.items()))
