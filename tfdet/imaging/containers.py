"""Tell whether a video file ends before its container says that it should.

FFmpeg takes the end of the file for the end of the video, and the durations that it gives are often
estimates. The lengths of a container's outermost chunks are exact.
"""

import os
import struct
from collections.abc import Callable
from typing import BinaryIO

HEADER_BYTES = 24
UNKNOWN_RIFF = (0, 2**32 - 1)
MATROSKA_IDS = (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67")
"""The element ids of the EBML header and of the segment."""
ASF_IDS = (b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75")
"""The first four bytes of the GUIDs of the header object and of the data object."""
MP4_TYPES = b"ftyp moov mdat free skip wide uuid meta styp sidx moof".split()


def is_cut_short(file: BinaryIO, container: str) -> bool:
    """Return whether the file is shorter than its chunks declare.

    `container` is FFmpeg's name for the format. MPEG streams and live recordings declare no length,
    so they always give False.
    """
    if (chunk_length := CHUNK_LENGTHS.get(container.partition(",")[0])) is None:
        return False
    place, size = 0, file.seek(0, os.SEEK_END)
    while place + HEADER_BYTES <= size:
        file.seek(place)
        if not (length := chunk_length(file.read(HEADER_BYTES))):
            break
        place += length
    return place > size


# Each returns the length of the chunk that starts with `header`, or 0 if that is not known.


def _avi(header: bytes) -> int:
    kind, length = struct.unpack_from("<4sI", header)
    return 8 + length if kind == b"RIFF" and length not in UNKNOWN_RIFF else 0


def _matroska(header: bytes) -> int:
    width = 9 - header[4].bit_length()  # The leading zeros count the bytes of the number.
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(header[4 : 4 + width]) & unknown
    return 4 + width + length if header[:4] in MATROSKA_IDS and length != unknown else 0


def _mp4(header: bytes) -> int:
    length, kind, long_length = struct.unpack_from(">I4sQ", header)
    return (long_length if length == 1 else length) if kind in MP4_TYPES else 0


def _asf(header: bytes) -> int:
    return int.from_bytes(header[16:], "little") if header[:4] in ASF_IDS else 0


CHUNK_LENGTHS: dict[str, Callable[[bytes], int]] = {
    "avi": _avi,
    "matroska": _matroska,
    "mov": _mp4,
    "asf": _asf,
}
