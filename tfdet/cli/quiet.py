"""Hide the log messages of TensorFlow and other libraries, unless `TFDET_VERBOSE` is set."""

import faulthandler
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

from tfdet.common.console import console
from tfdet.common.errors import TfdetError

STDERR = 2
SHOWN_BYTES = 4000


@contextmanager
def quietly() -> Iterator[None]:
    """Redirect native code's stderr to a temporary file, as no setting silences all of it.

    After an unexpected exception, the end of that file is printed.
    """
    if os.environ.get("TFDET_VERBOSE") or sys.stderr is not sys.__stderr__:
        yield
        return
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with (
        open(os.dup(STDERR), "w", 1, console.encoding, "backslashreplace") as terminal,
        tempfile.TemporaryFile() as aside,
        redirect_stderr(terminal),
    ):
        os.dup2(aside.fileno(), STDERR)
        faulthandler.enable(terminal, all_threads=False)
        try:
            yield
        except Exception as error:
            if not isinstance(error, TfdetError | OSError):
                aside.seek(max(0, aside.tell() - SHOWN_BYTES))
                terminal.write(aside.read().decode(errors="replace"))
            raise
        finally:
            faulthandler.disable()
            os.dup2(terminal.fileno(), STDERR)
