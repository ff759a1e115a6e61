"""Sharing compiled work among processor cores that would otherwise be idle."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

idle_cores: ContextVar[Callable[[int], int]] = ContextVar("idle_cores", default=lambda most: 0)
"""Tells how many further cores are free now, up to a number. Only a server's worker knows any."""


def for_each(work: Callable[[T], None], items: Sequence[T]) -> None:
    """In any order, and perhaps at once. That pays only if ``work`` releases the interpreter."""
    further = idle_cores.get()(len(items) - 1) if len(items) > 1 else 0
    if not further:
        for item in items:
            work(item)
        return
    with ThreadPoolExecutor(1 + further) as threads:
        list(threads.map(work, items))
