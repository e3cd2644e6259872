"""Object detection for Keras 3 and TensorFlow.

Names are imported on first use, so that `import tfdet` does not load TensorFlow. They are listed in
`__init__.pyi`.
"""

import importlib

import lazy_loader
import wrapt

__version__ = "0.2.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# `keras.saving.load_model` knows only registered classes. Register ours as soon as Keras is there.
wrapt.register_post_import_hook(lambda _: importlib.import_module("tfdet.models.families"), "keras")
