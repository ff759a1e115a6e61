"""Opening a ROOT file, and taking a histogram or a tree's branches out of it."""

import copy
import io
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from unsmear.formats.event_lists import EventList
from unsmear.formats.exposures import are_whole
from unsmear.formats.files import File, printable, shown
from unsmear.formats.findings import Notes
from unsmear.formats.headings import heading
from unsmear.formats.tables.titles import SCALE
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.questions import Answer, Question

TH1, TH2, TREES = ("TH1",), ("TH2",), ("TTree", "TNtuple", "ROOT::RNTuple")
_FORMAT = "a ROOT file"
_KINDS = {TH1: "histogram", TH2: "two-dimensional histogram", TREES: "tree"}
_LOOKS = {TH1: "a spectrum", TH2: "a response", TREES: "events"}
# A question gives the shapes of up to 2,000 objects, which takes a second or two.
_LEAST_SHAPE_BYTES, _MOST_SHAPE_BYTES = 50_000, 100_000_000


class HistogramAxis(NamedTuple):
    edges: Floats
    title: str
    labels: dict[int, str]
    """By the bin's number from 0."""


class Histogram(NamedTuple):
    name: str
    with_flow: Floats
    squared_weights: Floats | None
    axes: list[HistogramAxis]
    value_title: str

    @property
    def values(self) -> Floats:
        return self.with_flow[(slice(1, -1),) * self.with_flow.ndim]

    @property
    def variances(self) -> Floats | None:
        """With the flow; null if the histogram was scaled without keeping them."""
        if self.squared_weights is None and are_whole(self.with_flow):
            return self.with_flow
        return self.squared_weights


class RootFile:
    def __init__(self, file: File, notes: Notes) -> None:
        import uproot

        self.file, self._notes = file, notes
        if not b"root".startswith(file.content[:4]):
            raise file.error(f"is not a ROOT file: it begins with {shown(file.content[:20])}")
        with file.parsed_as(_FORMAT):
            self._directory = uproot.open(io.BytesIO(file.content), array_cache=None)
            if (size := self._directory.file.fEND) > len(file.content):
                raise file.error(f"is cut short: it has {len(file.content):,} of {size:,} bytes")
            self._classes: dict[str, str] = self._directory.classnames(cycle=False)

    def unrecorded(self) -> Self:
        """The same file, for choices that only repeat those already noted."""
        other = copy.copy(self)
        other._notes = Notes()
        return other

    def names(self, classes: tuple[str, ...]) -> list[str]:
        return [name for name, own in self._classes.items() if own.startswith(classes)]

    def choose(self, classes: tuple[str, ...], wanted: str | None, field: str = "object") -> str:
        names, what = self.names(classes), _KINDS.get(classes, "histogram or tree")
        try:
            if not names:
                held = listing(f"{shown(name)} ({self._look(name)})" for name in self._classes)
                raise self.file.error(f"holds no {what}, but {held or 'nothing'}")
            return names[self._notes.choose(self.file, field, wanted, names, what)]
        except InputError as error:
            # Shapes are read only now, since that unpacks each object.
            every = [name for name, own in self._classes.items() if own != "TDirectory"]
            details = dict(zip(every, self.details(every), strict=True))
            objects = {n: Answer(value=printable(n), detail=details[n]) for n in every}
            question = Question(answers=[objects[n] for n in names], objects=[*objects.values()])
            raise InputError(error.field, error.cause, question) from None

    def details(self, names: list[str]) -> list[str]:
        """Each object's class, shape and title."""
        found, unpacked = [], 0
        with self.file.parsed_as(_FORMAT):
            for name in names:
                key = self._directory.key(name)
                unpacked += max(key.data_uncompressed_bytes, _LEAST_SHAPE_BYTES)
                shape = self._shape(name) if unpacked <= _MOST_SHAPE_BYTES else ""
                parts = self._classes[name][:40], shape, key.fTitle[:200]
                found.append(printable(", ".join(filter(None, parts))))
        return found

    def _shape(self, name: str) -> str:
        if self._classes[name].startswith(TREES):
            tree = self._load(name)
            return f"{tree.num_entries:,} events with {len(tree.keys()):,} branches"
        if not self._classes[name].startswith((*TH1, *TH2, "TH3")):
            return ""
        axes = self._load(name).axes
        sizes = " × ".join(str(axis.member("fNbins")) for axis in axes)
        spans = " and ".join(f"{a.member('fXmin'):g} to {a.member('fXmax'):g}" for a in axes)
        return f"{sizes} bins from {spans}"

    def _look(self, name: str) -> str:
        own = self._classes[name]
        looks = [f", which looks like {look}" for c, look in _LOOKS.items() if own.startswith(c)]
        return f"a {printable(own[:40])}{''.join(looks)}"

    def _load(self, name: str) -> Any:
        self.file.check_unpacked(self._directory.key(name).data_uncompressed_bytes)
        return self._directory[name]

    def histogram(self, name: str) -> Histogram:
        with self.file.parsed_as(_FORMAT):
            source = self._load(name)
            cells = np.prod([float(axis.member("fNbins")) for axis in source.axes])
            self.file.check_size(int(cells), limits.MAX_RESPONSE_CELLS, "bins")
            weighted = len(source.member("fSumw2", none_if_missing=True) or ()) > 0
            values_axis = source.member("fYaxis" if len(source.axes) == 1 else "fZaxis")
            title, value_title = (str(each.member("fTitle")) for each in (source, values_axis))
            if SCALE.search(value_title) or (heading(title).likely and SCALE.search(title)):
                raise self.file.error(
                    f"{shown(name)} is titled as rescaled; give the plain numbers"
                )
            return Histogram(
                name,
                np.array(source.values(flow=True), dtype=np.float64),
                np.array(source.variances(flow=True), dtype=np.float64) if weighted else None,
                [_axis(axis) for axis in source.axes],
                value_title,
            )

    def branches(self, name: str) -> list[EventList]:
        with self.file.parsed_as(_FORMAT):
            tree = self._load(name)
            self.file.check_size(tree.num_entries, limits.MAX_EVENT_VALUES, "events")
            names = tree.keys()
            return [EventList(name, partial(self._branch, tree, name)) for name in names]

    def _branch(self, tree: Any, name: str, gaps: bool) -> Floats:
        with self.file.parsed_as(_FORMAT):
            branch = tree[name]
            self.file.check_unpacked(getattr(branch, "uncompressed_bytes", 0))
            array = np.asarray(branch.array(library="np"))
        if array.dtype.kind not in "biuf":
            raise self.file.error(f"the branch {shown(name)} must hold one number for each event")
        return array.astype(np.float64, copy=False)


def _axis(axis: Any) -> HistogramAxis:
    # Labels are stored in the order in which they were set, each with the number of its bin.
    labels = {
        (label.member("@fUniqueID") or place) - 1: printable(label)
        for place, label in enumerate(axis.member("fLabels") or (), 1)
    }
    edges = np.array(axis.edges(), dtype=np.float64)
    return HistogramAxis(edges, str(axis.member("fTitle")), {k: v for k, v in labels.items() if v})
