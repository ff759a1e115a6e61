"""A checked request, as steps that may run in different processes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_type_hints

import numpy as np

from unsmear.foundation.packing import unpack_as
from unsmear.inputs.request import BaseRequest
from unsmear.results.checks import Smearing
from unsmear.results.result import JobResult

if TYPE_CHECKING:
    from unsmear.likelihood.problem import Problem

Progress = Callable[[float, str], None]
"""Takes the fraction of a step that is done, and the stage's name. It may raise to end the step,
so a long step calls it at least twice a second."""

FittedT = TypeVar("FittedT")
ChunkT = TypeVar("ChunkT")
ResultT_co = TypeVar("ResultT_co", bound=JobResult, covariant=True)


def ignore_progress(fraction: float, stage: str) -> None:
    """For callers that do not watch."""


class Task(ABC, Generic[FittedT, ChunkT, ResultT_co]):
    """``fit`` once, ``replicate`` each chunk anywhere and in any order, then ``finish``.

    Making a task finds everything that can be known to be wrong with its request. The chunks
    follow from the request alone, so the numbers do not depend on who runs them.

    What ``fit`` and ``replicate`` return goes between processes through ``packing.pack``, and
    comes back as the type that they are annotated with. Its arrays are then read-only.
    """

    request: BaseRequest
    """With the seed and every default filled in: planned again, it gives the same numbers."""
    n_chunks: int
    fit_seconds: float
    """A rough estimate for one core, for scheduling and for refusing absurd work."""
    chunk_seconds: float
    """The same, for one chunk."""
    problem: "Problem | None" = None
    """What an unfolding has posed."""

    @abstractmethod
    def fit(self, progress: Progress) -> FittedT:
        """The part that cannot be split."""

    @abstractmethod
    def replicate(self, fitted: FittedT, index: int, progress: Progress) -> ChunkT:
        """One chunk of the bootstrap."""

    @abstractmethod
    def finish(self, fitted: FittedT, chunks: Sequence[ChunkT]) -> ResultT_co:
        """The result, from the chunks in order."""

    def smearing(self, fitted: FittedT, progress: Progress) -> Smearing | None:
        """How the estimate follows the true spectrum; None if the method does not say."""
        return None

    def unpack_fitted(self, packed: bytes) -> FittedT:
        fitted: FittedT = unpack_as(get_type_hints(self.fit)["return"], packed)
        return fitted

    def unpack_chunks(self, packed: bytes) -> list[ChunkT]:
        chunk_type = get_type_hints(self.replicate)["return"]
        chunks: list[ChunkT] = unpack_as(GenericAlias(list, chunk_type), packed)
        return chunks

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.n_chunks * self.chunk_seconds

    def fraction_done(self, fit: float, chunks: float) -> float:
        """Of the whole task, given the fraction of the fit and the number of chunks done."""
        done = fit * self.fit_seconds + chunks * self.chunk_seconds
        return min(done / self.seconds, 1.0) if self.seconds else 0.0

    def run(self, progress: Progress = ignore_progress) -> ResultT_co:
        """Every step, in this process."""
        fitted = self.fit(lambda part, stage: progress(self.fraction_done(part, 0), stage))
        chunks: list[ChunkT] = []

        def chunk_progress(part: float, stage: str) -> None:
            progress(self.fraction_done(1, len(chunks) + part), stage)

        for index in range(self.n_chunks):
            chunks.append(self.replicate(fitted, index, chunk_progress))
        return self.finish(fitted, chunks)


AnyTask = Task[Any, Any, JobResult]


class OneStepTask(Task[None, None, ResultT_co]):
    """For a method with no bootstrap to share out: one function computes the result."""

    def __init__(
        self, request: BaseRequest, compute: Callable[[Progress], ResultT_co], seconds: float = 0.01
    ) -> None:
        self.request, self._compute = request, compute
        self.fit_seconds, self.n_chunks, self.chunk_seconds = seconds, 0, 0.0

    def fit(self, progress: Progress) -> None:
        """No other step needs anything from this one."""

    def replicate(self, fitted: None, index: int, progress: Progress) -> None:
        raise IndexError("this task has no chunks")

    def finish(self, fitted: None, chunks: Sequence[None]) -> ResultT_co:
        return self.run()

    def run(self, progress: Progress = ignore_progress) -> ResultT_co:
        progress(0, "fitting")
        return self._compute(progress)


def random_stream(seed: int | None, *path: int) -> np.random.Generator:
    """An independent stream for each path under a seed, such as a stage and a chunk's index."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=path))
