"""The `tfdet` command. Each subcommand imports what it needs when run, so `--help` is fast."""

import atexit
import gc
import sys
from typing import Annotated

import typer

import tfdet
from tfdet.cli import datasets, learning, porting, using
from tfdet.cli.quiet import quietly
from tfdet.common.console import note
from tfdet.common.errors import TfdetError

app = typer.Typer(
    help="Train, run and export object detectors.",
    epilog="Example: tfdet demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for commands in (learning, using, datasets, porting):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tfdet {tfdet.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print tfdet's version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Without this, garbage collection of TensorFlow's objects takes over a second at exit.
    atexit.register(gc.freeze)
    try:
        with quietly():
            app(prog_name="tfdet")
    except (TfdetError, OSError) as error:
        if isinstance(error, OSError) and error.filename and not error.filename2:
            note(f"Error: {error.filename}: {error.strerror}.")
        else:
            note(f"Error: {error}")
        sys.exit(1)
