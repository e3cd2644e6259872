"""A model that needs no training. Run as a script, this is `tfdet` with that model."""

import numpy as np

import tfdet
from tfdet.cli.main import main
from tfdet.imaging.read import read_image
from tfdet.imaging.settings import check_fraction


class StubModel:
    class_names = ("cat",)
    lowest_score = 0

    def finder(self, score, **options):
        check_fraction("score", score)
        return self.find

    def find(self, source):
        found = np.float32([[4, 6, 20, 30]]), np.float32([0.9]), np.int32([0]), np.array(["cat"])
        return tfdet.Detections(*found, *read_image(source).size, source)


def load(*arguments):
    return StubModel()


if __name__ == "__main__":
    tfdet.load = load
    main()
