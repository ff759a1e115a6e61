"""A table's columns, each of which a reader must account for, or else ask about."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Self

import numpy as np

from unsmear.formats.files import File, shown
from unsmear.formats.findings import Notes
from unsmear.formats.headings import Heading, heading, is_sphere, is_unit, senses_of
from unsmear.formats.tables.numerals import (
    Mark,
    ask_mark,
    is_ambiguous,
    is_amount,
    is_gap,
    is_number,
    to_number,
)
from unsmear.formats.tables.titles import TitleUnit
from unsmear.foundation.arrays import Floats, Indices
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.questions import Answer, ColumnInQuestion, Question

SKIP = "-"
_SCALING = re.compile(r"log|lg|ln|[km‰]|thousands?|tausend|milliers|miles|/.*")
_RESCALED = "; if its numbers are rescaled, give the plain ones"
_VALUES = {"counts", "net_counts", "rates", "values", "spectrum", "response", "events", "energy"}


@dataclass(eq=False)
class Column:
    label: str  # its heading in the file; empty if it has none
    values: Floats  # NaN where a cell is no number
    place: int = 0  # in the file, from 1; 0 if it is no column there
    cells: list[str] = field(default_factory=list)  # only if it holds text
    fault: tuple[int, str] | None = None  # its first cell that is neither a number nor a gap
    key: str = ""  # what the form's `columns` calls it
    given: str | None = None  # the heading that the form gives it
    unit: str = ""  # as its cells, or a column beside it, state
    reading: str | None = None  # what the reader has taken it for, or proposes to
    doubt: str | None = None
    typed: list[str] = field(default_factory=list)  # in a survey, the text of every cell

    @classmethod
    def of_names(cls, names: list[str], label: str = "name") -> Self:
        return cls(label, np.full(len(names), np.nan), cells=names, fault=(0, names[0]))

    @property
    def text(self) -> str:
        text = self.label if self.given is None else self.given
        return f"{text} ({self.unit})" if self.unit else text

    @property
    def heading(self) -> Heading:
        return heading(self.text)

    @property
    def is_remarks(self) -> bool:
        """Whether it holds words, and not amounts or units that could bear on the result."""
        cells = [cell for cell in self.cells[:200] if not is_gap(cell)]
        telling = [c for c in cells if is_amount(c) or (len(c) > 1 and is_unit(c))]
        is_harmless = self.cells and self.heading.role in {"remark", "clock", "name", "index"}
        if is_harmless and self.heading.role == "remark":
            return not (cells and all(len(cell) > 1 and is_unit(cell) for cell in cells))
        return bool(is_harmless) or 2 * sum(not is_sphere(c) for c in telling) < len(cells)

    @property
    def is_empty(self) -> bool:
        return not self.fault and np.isnan(self.values[0]) and bool(np.isnan(self.values).all())

    @property
    def counts_up(self) -> bool:
        return self.values[0] in (0, 1) and bool((np.diff(self.values) == 1).all())

    def use(self, reading: str | None = None) -> Self:
        self.reading = reading or str(self.heading)
        return self

    def question(self, doubt: str, proposal: str = "?") -> None:
        self.doubt, self.reading = doubt, proposal

    def listed(self) -> ColumnInQuestion:
        numbers = ["" if np.isnan(value) else f"{value:.12g}" for value in self.values[:3]]
        cells = [cell[:40] for cell in self.cells[:3]] or numbers
        reading = self.reading or (str(self.heading) if self.heading.role else "?")
        return ColumnInQuestion(
            key=self.key, heading=self.label, values=cells, reading=reading, doubt=self.doubt
        )


@dataclass(eq=False)
class InputTable:
    file: File
    columns: list[Column]
    lines: Indices  # the line of each row, from 1; once flipped, its column
    mark: Mark = "point"
    is_mark_known: bool = False  # whether a number or the form has told it
    flipped: bool = False
    title: list[str] = field(default_factory=list)  # the lines around the table, and remarks
    title_units: list[TitleUnit] = field(default_factory=list)  # what those say of the columns
    answers: Mapping[str, str] = field(default_factory=dict)  # the form's headings, by key
    offer: Sequence[str] = ()  # headings that its reader takes, for a question to offer
    unknown_as: str = SKIP  # what to propose for numbers that seem to have no bearing
    loaded: Floats | None = None  # the numbers, if each column's place is still its place there

    @classmethod
    def of(cls, file: File, values: Floats, labels: Sequence[str] = (), first: int = 1) -> Self:
        labels = labels or [""] * values.shape[1]
        columns = [Column(label, values[:, i], i + first) for i, label in enumerate(labels)]
        return cls(file, columns, np.arange(len(values)) + 1, loaded=values if first == 1 else None)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_headed(self) -> bool:
        return any(column.text for column in self.unread())

    def unread(self, *roles: str) -> list[Column]:
        """The columns that are still to be accounted for, or those of them with some roles."""
        left = (column for column in self.columns if column.reading is None)
        return [column for column in left if not roles or column.heading.role in roles]

    def numeric(self) -> list[Column]:
        return [column for column in self.unread() if not column.cells]

    def answered(self, answers: Mapping[str, str] | list[str] | None) -> Self:
        """Take the form's headings, and pass over the columns that are empty or to be skipped."""
        labels = Counter(column.label for column in self.columns)
        for number, column in enumerate(self.columns, 1):
            is_plain = labels[column.label] == 1 and re.fullmatch("[^,;=#]+", column.label)
            column.key = column.key or (column.label if is_plain else f"#{number}")
        if isinstance(answers, list) and len(answers) > len(self.columns):
            cause = f"has {len(self.columns)} columns, but {len(answers)} headings were given"
            raise self.file.error(cause, field="columns")
        if isinstance(answers, list):
            answers = {self.columns[index].key: text for index, text in enumerate(answers)}
        self.answers = answers = answers or {}
        for number, column in enumerate(self.columns, 1):
            by_number = None if self.flipped else answers.get(f"#{number}")
            column.given = answers.get(column.key, by_number)
            column.reading = SKIP if column.given == SKIP or column.is_empty else None
        return self

    def error(self, cause: str, row: int, column: Column) -> InputError:
        line, place = (self.lines[row], column.place)[:: -1 if self.flipped else 1]
        where = f"line {line}, column {place}" if line and place else shown(column.label)
        return self.file.error(cause, where)

    def numbers(self, column: Column, *, gaps: bool = False, signed: bool = True) -> Floats:
        """A column, all of whose cells must be numbers."""
        if column.fault:
            row, text = column.fault
            mixed = is_number(text) and not text.endswith("%")
            hint = f" with a decimal {self.mark}, which the file has elsewhere" * mixed
            raise self.error(f"{shown(text)} is not a number{hint}", row, column)
        values = np.ascontiguousarray(column.values)
        for wrong, cause in (
            (np.isinf(values), "is infinite"),
            (not gaps and np.isnan(values), "has no value"),
            (not signed and values < 0, "must not be negative"),
        ):
            if np.any(wrong):
                raise self.error(cause, int(np.argmax(wrong)), column)
        return values

    def number_in(self, text: str, place: int | str) -> float | None:
        """A number that stands among words, where people type either decimal mark."""
        if is_ambiguous(text) and not self.is_mark_known:
            raise ask_mark(self.file, text, place)
        number = to_number(text, self.mark)
        other: Mark = "comma" if self.mark == "point" else "point"
        return to_number(text, other) if number is None else number

    def matrix(self, columns: Sequence[Column]) -> Floats:
        """Some columns side by side, none of which may have a gap or a negative number."""
        first, last = columns[0].place - 1, columns[-1].place
        if self.loaded is not None and last - first == len(columns):
            block = self.loaded[: len(self), first:last]  # Spares a large response two copies.
        else:
            block = np.array([column.values for column in columns]).T
        for index in np.flatnonzero(~((block >= 0) & (block < np.inf)).all(axis=0))[:1]:
            self.numbers(columns[index], signed=False)  # which says what is wrong, and where
        return block

    def names(self, column: Column) -> list[str]:
        """A column as channel names. A number takes the unit of length in its heading."""
        texts = column.cells or [f"{value:g}" for value in self.numbers(column)]
        if "" in texts:
            raise self.error("has no name", texts.index(""), column)
        unit = column.heading.unit("length") or ""
        return [text + unit if is_number(text) else text.removesuffix(":") for text in texts]

    def turned(self, columns: list[Column], old: Sequence[Column], notes: Notes) -> Self:
        """A table of new columns, with a row for each of some ``old`` ones."""
        notes.record(self.file, "layout", "rows read as columns")
        notes.answered |= {column.key for column in self.columns}
        lines = np.array([column.place for column in old])
        turned = replace(self, columns=columns, lines=lines, flipped=True, loaded=None)
        notes.tables[self.file.name] = turned
        return turned.answered(self.answers)

    def transposed(self, labels: Column | None, notes: Notes) -> Self:
        """The numbers turned over, with the ``labels`` as headings and the headings as names."""
        old = [column for column in self.unread() if not (column is labels or column.is_remarks)]
        if not old:
            raise self.file.error("has no column of numbers")
        rows = np.array([self.numbers(column, gaps=True) for column in old]).T
        texts = labels.cells if labels else [""] * len(self)
        columns = [Column(*each) for each in zip(texts, rows, self.lines.tolist(), strict=True)]
        if any(names := [column.text for column in old]):
            corner = labels.text if labels and labels.heading.role == "sphere" else "name"
            columns.insert(0, Column.of_names(names, corner))
        return self.turned(columns, old, notes)

    def leave_out(self, columns: Sequence[Column], why: str, notes: Notes) -> None:
        """Pass over columns that are understood, and tell the caller."""
        if names := listing(shown(column.use(SKIP).text) for column in columns):
            notes.assume("columns_not_read", f"Not used in {self.file.base_name}, {why}: {names}.")

    def settle(self, notes: Notes) -> None:
        """Record how each column is read. One that is not accounted for is asked about."""
        read = {c.heading.role or c.reading for c in self.columns if c.reading}
        for column in self.unread():
            title = column.heading
            if column.is_remarks or title.role == "clock":
                column.use(SKIP)
            elif title.likely and title.strays:
                doubt = f"{listing(map(shown, title.strays))} in its heading is not understood"
                # A proposal that dropped such a word would be wrong by a factor.
                is_scaled = any(map(_SCALING.fullmatch, title.strays)) and "?" not in str(title)
                is_scaled |= title.has(r"\d+")
                is_scaled |= bool({"correction", "factor"} & senses_of(title.words))
                doubt += _RESCALED * is_scaled
                column.question(doubt, "?" if is_scaled or title.has(r"\?") else str(title))
            elif title.role:
                column.question("has no use here", SKIP)
            else:
                may_skip = read & _VALUES and column.text and not (title.seconds or column.cells)
                doubt = "its heading is not understood" if column.text else "has no heading"
                column.question(doubt, self.unknown_as if may_skip else "?")
        self._question_titles()
        if any(column.doubt for column in self.columns):
            raise self.ask()
        for reading, group in groupby(self.columns, key=lambda column: column.reading):
            names = listing((shown(column.label or column.key) for column in group), 8)
            how = "not read" if reading == SKIP else reading
            notes.record(self.file, "columns", f"{names}: {how}")
        notes.answered |= {key for n, c in enumerate(self.columns, 1) for key in (c.key, f"#{n}")}

    @property
    def is_export(self) -> bool:
        """Unsmear's own CSV, whose remarks are named fields and not prose."""
        return any(re.match(r"# unsmear\W\d", line) for line in self.title[:1])

    def _question_titles(self) -> None:
        """A title is prose, so its unit is neither applied nor passed over, but proposed."""
        for line, unit, bears_on in self.title_units:
            used = (c for c in self.columns if c.reading != SKIP and c.place and not c.cells)
            texts = ((c, c.text if c.heading.role else c.reading or "") for c in used)
            borne = ((column, text) for column, text in texts if bears_on(heading(text)))
            for column, text in islice(borne, 1 if unit == "?" else 16):
                if column.given is None:
                    # Two lines may each add a word.
                    both = heading(f"{column.reading if column.doubt else text} ({unit})")
                    doubt = f"{shown(line, 60)} may state its unit"
                    doubt += _RESCALED * (unit == "?")
                    column.question(doubt, str(both) if both.role else "?")

    def ask(self, doubt: str = "", column: Column | None = None, proposal: str = "?") -> InputError:
        """The question about every column in doubt, and about one more or the whole table."""
        if column:
            column.question(doubt, proposal)
        doubted = [each for each in self.columns if each.doubt]
        answer = {**self.answers, **{each.key: str(each.reading) for each in doubted}}
        text = ", ".join(f"{key}={value}" for key, value in answer.items())
        text = json.dumps(answer) if re.search("[,;]", "".join(answer.values())) else text
        causes = listing((f"column {shown(c.label or c.key)}: {c.doubt}" for c in doubted), 4)
        hint = f", as in: {text}" * (0 < len(doubted) < 9)
        cause = f"{causes or doubt}. Say in 'columns' what each holds, or - to skip it{hint}"
        answers, columns = [Answer(value=text)] * bool(doubted), [c.listed() for c in self.columns]
        question = Question(answers=answers, columns=columns, headings=list(self.offer))
        return InputError("columns", self.file.error(cause).cause, question)
