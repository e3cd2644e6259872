"""Read what `torch.save` writes, without PyTorch and without running any code from the file.

The pickle may refer only to tensors and plain containers. Tensors are unpickled as inert records,
which are converted to arrays after the whole pickle has been read.
"""

import io
import math
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
MAX_PICKLE_BYTES = 2**26
MAX_NUMBERS = 10**9

DTYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


class ForbiddenNameError(pickle.UnpicklingError):
    """The pickle names something other than a tensor or a plain container."""


class Storage(NamedTuple):
    """A flat array of numbers, which the file stores outside its pickle."""

    key: str
    kind: str
    length: int

    @property
    def bytes(self) -> int:
        return int(self.length * np.dtype(DTYPES[self.kind]).itemsize)


class Tensor(NamedTuple):
    """The position and layout of a tensor's values in a storage."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


BUILDERS: dict[str, Callable[..., Any]] = {
    "torch._utils._rebuild_tensor": Tensor,
    "torch._utils._rebuild_tensor_v2": lambda *fields: Tensor(*fields[:4]),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
}
# Training scripts save these beside the weights. Nothing reads them.
IGNORED = {
    *("torch.Size", "torch.device", "collections.Counter", "_codecs.encode"),
    *("builtins.set", "builtins.bytes", "__builtin__.set", "__builtin__.bytes"),
}
# A pickle can set attributes on whatever it names, so these are types that allow none.
CONTAINERS = {"collections.OrderedDict": OrderedDict, "argparse.Namespace": SimpleNamespace}
DTYPE_NAMES = {"float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool"}


class TorchFile:
    """A file in the zipped format of PyTorch 1.6 and later, or in the legacy format before it.

    Attributes:
        saved: The object that was saved, with a `Tensor` record in the place of each tensor.
    """

    def __init__(self, content: bytes) -> None:
        self._storages: dict[str, Storage] = {}
        self._numbers = 0
        read = self._read_zipped if content.startswith(b"PK") else self._read_legacy
        self.saved, self._fetch = read(io.BytesIO(content))

    def array(self, tensor: Tensor) -> np.ndarray:
        """Return the tensor's numbers as float32."""
        storage, offset, shape, strides = tensor
        if not all(type(each) is int and each >= 0 for each in (offset, *shape, *strides)):
            raise ValueError("a tensor has an impossible shape")
        self._numbers += (count := math.prod(shape))
        if max(self._numbers, storage.length) > MAX_NUMBERS:
            raise ValueError(f"it has more than {MAX_NUMBERS:,} numbers")
        numbers = np.frombuffer(self._fetch(storage), DTYPES[storage.kind])
        last = offset + sum((side - 1) * step for side, step in zip(shape, strides, strict=True))
        if count and last >= len(numbers):
            raise ValueError("a tensor reaches past its data")
        steps = [step * numbers.itemsize for step in strides]
        return as_strided(numbers[offset:], shape, steps).astype("float32", order="C")

    def _read_zipped(self, file: io.BytesIO) -> tuple[Any, Callable[[Storage], bytes]]:
        archive = zipfile.ZipFile(file)
        root = archive.namelist()[0].partition("/")[0]

        def member(name: str, most: int) -> bytes:
            with archive.open(f"{root}/{name}") as opened:
                return opened.read(most + 1)  # reaching the end makes it check the CRC

        if f"{root}/byteorder" in archive.namelist() and member("byteorder", 6) != b"little":
            raise ValueError("it was saved on a big-endian machine")
        saved = self._unpickle(io.BytesIO(member("data.pkl", MAX_PICKLE_BYTES)))
        return saved, lambda storage: member(f"data/{storage.key}", storage.bytes)

    def _read_legacy(self, file: io.BytesIO) -> tuple[Any, Callable[[Storage], bytes]]:
        if self._unpickle(file) != LEGACY_MAGIC:
            raise ValueError("it was not written by torch.save")
        _version, _machine, saved, keys = (self._unpickle(file) for _ in range(4))
        data = {}
        for storage in map(self._storages.__getitem__, keys):
            length = int.from_bytes(file.read(8), "little")
            data[storage.key] = file.read(storage.bytes)
            if (length, len(data[storage.key])) != (storage.length, storage.bytes):
                raise ValueError("it is cut short")
        return saved, lambda storage: data[storage.key]

    def _unpickle(self, file: io.BytesIO) -> Any:
        start = file.tell()
        # The unpickler allocates whatever a damaged length or index asks for, so check them first.
        for operation, index, place in pickletools.genops(file):
            if operation.name in ("PUT", "LONG_BINPUT") and index > place:  # type: ignore[operator]
                raise ValueError("its pickle has an impossible index")
        file.seek(start)
        return _Unpickler(file, self._storages).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, storages: dict[str, Storage]) -> None:
        super().__init__(file, encoding="utf-8")
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in {*DTYPES, *DTYPE_NAMES}:
            return name
        if (path := f"{module}.{name}") in BUILDERS:
            return partial(BUILDERS[path])  # a new wrapper, as the pickle can set its attributes
        if path in IGNORED:
            return lambda *_: None
        if path in CONTAINERS:
            return CONTAINERS[path]
        raise ForbiddenNameError(path)

    def persistent_load(self, identity: Any) -> Storage:
        _, kind, key, _device, length, *view = identity
        if any(view) or length < 0:
            raise ValueError("it has a storage of an unknown kind")
        return self._storages.setdefault(key, Storage(key, kind, length))
