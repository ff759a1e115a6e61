"""What spares a short run the work that only a long-lived program gains from."""

import atexit
import gc
from functools import partial

import click

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def start_quickly(context: click.Context) -> None:
    """Imports make half a million objects, none of them garbage, and the exit frees them all."""
    context.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def skip_numba_extensions() -> None:
    """Numba would import every library that extends it, as Awkward Array does. No kernel needs one.

    It has no setting for this. If it renames the flag, a run is slower and still right.
    """
    from numba.core import entrypoints

    entrypoints._already_initialized = True
