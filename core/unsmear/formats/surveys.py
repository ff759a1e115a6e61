"""A survey from its files: a table of positions, or a sheet, a file or a folder for each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import PurePosixPath

from unsmear.formats import dispatch, measurements
from unsmear.formats.files import MAX_FILES, File, only, printable, shown
from unsmear.formats.findings import FoundReading, Notes
from unsmear.formats.forms import SurveyForm
from unsmear.formats.instruments import spheres
from unsmear.formats.instruments.analysers import is_analyser_file
from unsmear.formats.tables import positions
from unsmear.formats.tables.loading import read_table
from unsmear.formats.tables.workbooks import sheets_with_numbers
from unsmear.foundation import limits
from unsmear.foundation.errors import InputError
from unsmear.inputs.measurement import Measurement
from unsmear.inputs.survey import MAX_POSITIONS, Refusal, Survey

_MOST_SHEETS = 100  # The whole workbook is opened for each.
_NO_TABLES = {".json", ".npz", ".npy", ".root", ".ibu", ".phs"}
Finder = Callable[[Notes], FoundReading]


@dataclass
class _Draft:
    """A position before it is read."""

    name: str
    files: list[File]
    find: Finder | None = None
    """``None`` if its files are read as those of any one measurement."""
    labels: dict[str, str] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    is_cut_out: bool = False
    """Whether it is one of several in a table."""


def read_survey(
    files: Sequence[File], fields: Mapping[str, str], notes: Notes | None = None
) -> Survey:
    """Read a survey. A file's name may have its folders, which then name the positions.

    A position that cannot be read is a ``Refusal``. What concerns them all raises ``InputError``.
    """
    form, notes = dispatch.parse_form(SurveyForm, fields), notes or Notes()
    if not 1 <= len(files) <= MAX_FILES:
        raise InputError("file", f"send between 1 and {MAX_FILES:,} files, not {len(files):,}")
    drafts: list[_Draft] = []
    for name, own, backgrounds in _groups(files, form):
        drafts += _drafts(name, own, backgrounds, form, notes)
        if len(drafts) > MAX_POSITIONS:
            raise InputError("file", f"has more than the limit of {MAX_POSITIONS:,} positions")
    outcomes = [_outcome(draft, form, len(files) > 1, notes) for draft in drafts]
    faults = [(d, e) for d, e in zip(drafts, outcomes, strict=True) if isinstance(e, InputError)]
    # One file in many may be a stray, but a table's rows must all be read in one way.
    questions = [(draft, fault) for draft, fault in faults if fault.question]
    for draft, fault in questions:
        if draft.is_cut_out or 2 * len(questions) >= len(drafts):
            raise fault
    if len(faults) == len(drafts):
        raise faults[0][1]
    read = [
        Refusal.of(_short(draft.name), _labels(draft), each)
        if isinstance(each, InputError)
        else each
        for draft, each in zip(drafts, outcomes, strict=True)
    ]
    return Survey.parse({"name": form.name or _survey_name(files), "positions": read})


def _outcome(
    draft: _Draft, form: SurveyForm, has_other_files: bool, shared: Notes
) -> Measurement | InputError:
    before = draft.notes
    notes = Notes(
        [*before.assumptions], [*before.choices], {*before.answered}, tables=shared.tables
    )
    if has_other_files and isinstance(form.columns, dict):
        notes.answered |= {*form.columns}  # An answer may be meant for one of those.
    form = form.replace(name=None, **({} if draft.find is None else {"background": None}))
    try:
        if draft.find is None:
            read = dispatch.read_with("measurement", draft.files, form, notes)
        else:
            read = dispatch.finish("measurement", draft.find(notes), draft.files, form, notes)
        assert isinstance(read, Measurement)
        return read.replace(name=_short(draft.name), labels=_labels(draft) | (read.labels or {}))
    except InputError as error:
        return error


def _labels(draft: _Draft) -> dict[str, str]:
    labels = {"position": draft.name[: limits.MAX_TEXT_LENGTH]} | draft.labels
    return dict(list(labels.items())[: limits.MAX_LABELS])


def _short(name: str) -> str:
    return name[: limits.MAX_NAME_LENGTH]


def _path(file: File) -> PurePosixPath:
    return PurePosixPath(printable(file.name).replace("\\", "/"))


def _survey_name(files: Sequence[File]) -> str | None:
    if len(files) == 1:
        return files[0].base_name
    shared = _shared_folders(files)
    return _short(shared[-1]) if shared else None


def _shared_folders(files: Sequence[File]) -> list[str]:
    shared = []
    for names in zip(*(_path(file).parent.parts for file in files), strict=False):
        if len({*names}) > 1:
            break
        shared.append(names[0])
    return shared


def _groups(
    files: Sequence[File], form: SurveyForm
) -> Iterator[tuple[str, list[File], list[File]]]:
    """By name, the files of each position or table of positions, and those of its background."""
    depth = len(_shared_folders(files))
    signals: dict[tuple[str, str], list[File]] = {}
    backgrounds: dict[tuple[str, str], list[File]] = {}
    for file in files:
        is_named = any(fnmatch(file.base_name, name) for name in form.background or ())
        is_background = len(files) > 1 and (is_named or spheres.marks_background(file))
        stem = spheres.unmarked(file.stem, of_spheres=_is_analysed(file, form))
        if (is_named and not isinstance(form.background, dict)) or form.signal:
            stem = ""
        folder = "/".join(_path(file).parent.parts[depth:])
        (backgrounds if is_background else signals).setdefault((folder, stem), []).append(file)
    folders = [folder for folder, _ in signals]
    for folder, stem in list(backgrounds):
        # Beside a folder's only position, any background is its own.
        if (folder, stem) not in signals and stem and folders.count(folder) == 1:
            backgrounds.setdefault((folder, ""), []).extend(backgrounds.pop((folder, stem)))
    for folder, stem in sorted(signals, key=_in_counting_order):
        own = signals[folder, stem]
        keys = (folder, stem), (folder, ""), ("", "")
        name = folder if folder and folders.count(folder) == 1 else f"{folder}/{stem}".strip("/")
        yield name or own[0].stem, own, next(filter(None, map(backgrounds.get, keys)), [])
    for key, orphans in backgrounds.items():
        if key not in signals and (key[1] or (key[0] and key[0] not in folders) or not signals):
            cause = "is named as a background, but no position has the rest of its name"
            raise orphans[0].error(f"{cause}. Name a background of all 'background'")


def _is_analysed(file: File, form: SurveyForm) -> bool:
    try:
        return is_analyser_file(file, form)
    except InputError:
        return False  # Its reader will say what is wrong with it.


def _in_counting_order(key: tuple[str, str]) -> list[str | int]:
    parts = re.split(r"([0-9]{1,18})", "/".join(key).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _drafts(
    name: str, own: list[File], backgrounds: list[File], form: SurveyForm, notes: Notes
) -> list[_Draft]:
    file = own[0]
    if len(own) > 1 or file.suffix in _NO_TABLES or _is_analysed(file, form):
        return [_Draft(name, own + backgrounds)]
    try:
        dispatch.check_files("measurement", own + backgrounds, form)
        drafts = _of_workbook_or_table(name, file, form, notes)
        return _with_backgrounds(drafts, backgrounds, form)
    except InputError as error:
        return [_Draft(name, own, partial(_fail, error))]


def _fail(error: InputError, _: Notes) -> FoundReading:
    raise error


def _of_workbook_or_table(name: str, file: File, form: SurveyForm, notes: Notes) -> list[_Draft]:
    try:
        return _of_table(name, file, form, notes)
    except InputError as error:
        if error.field != "sheet" or error.question is None or form.sheet is not None:
            raise
        question = error
    sheets = sheets_with_numbers(file, form)
    file.check_size(len(sheets), _MOST_SHEETS, "sheets")
    drafts = []
    for sheet in sheets:
        try:
            found = _of_table(printable(sheet), file, form.replace(sheet=sheet), notes)
        except InputError as error:
            found = [_Draft(printable(sheet), [file], partial(_fail, error))]
        if len(found) > 1:  # A survey of its own, perhaps beside an older copy.
            raise question
        found[0].notes.answered |= {*(form.columns or ())}
        drafts += found
    return drafts


def _of_table(name: str, file: File, form: SurveyForm, shared: Notes) -> list[_Draft]:
    notes = Notes(tables=shared.tables)
    table = read_table(file, form, notes)
    cuts = positions.cut(table, notes)
    notes.answered |= {key for n, c in enumerate(table.columns, 1) for key in (c.key, f"#{n}")}

    def find(cut: positions.Cut, own: Notes) -> FoundReading:
        part = cut.table(own)
        try:
            return measurements.of_table(part, form, own)
        finally:
            shared.tables[file.name] = table

    return [
        _Draft(cut.name or name, [file], partial(find, cut), cut.labels, notes, len(cuts) > 1)
        for cut in cuts
    ]


def _with_backgrounds(drafts: list[_Draft], files: list[File], form: SurveyForm) -> list[_Draft]:
    """A file, or a position or sheet that is called the background, is that of the others. One
    such as ``P1 background`` is that of ``P1`` alone."""
    keys = [positions.name_key(draft.name) for draft in drafts]
    runs: dict[str, list[_Draft]] = {"": []}
    others = []
    for draft in drafts:
        owner = positions.background_of(draft.name) if len(drafts) > 1 else None
        if owner is not None and (not owner or keys.count(positions.name_key(owner)) == 1):
            runs.setdefault(positions.name_key(owner), []).append(draft)
            continue
        if owner is not None:
            draft = replace(draft, notes=deepcopy(replace(draft.notes, tables={})))
            text = f"{shown(draft.name)} was read as a position, and is subtracted from no other."
            draft.notes.assume("background_as_position", text)
        others.append(draft)
    if files:
        runs[""].append(
            _Draft(only(files).base_name, files, partial(measurements.run, files[0], form))
        )
    if any(len(each) > 1 for each in runs.values()):
        raise drafts[0].files[0].error("has more than one background for a position")
    attach = {key: _attaching(each[0], files) for key, each in runs.items() if each}
    chosen = (attach.get(positions.name_key(draft.name), attach.get("")) for draft in others)
    return [to(draft) if to else draft for draft, to in zip(others, chosen, strict=True)]


def _attaching(run: _Draft, files: list[File]) -> Callable[[_Draft], _Draft]:
    """What gives a position this background, which is read only once."""
    source = shown(run.name)

    @cache
    def background() -> tuple[FoundReading, Notes]:
        assert run.find is not None
        return run.find(notes := Notes()), notes

    def find(draft: _Draft, notes: Notes) -> FoundReading:
        assert draft.find is not None
        found, (read, of_run) = draft.find(notes), background()
        if found.background or read.background:
            raise draft.files[0].error(f"has a background of its own, beside {source}")
        # Its date is not the position's.
        choices = (choice for choice in of_run.choices if choice.subject != "measured_at")
        notes.choices += [choice for choice in choices if choice not in notes.choices]
        notes.assumptions += [note for note in of_run.assumptions if note not in notes.assumptions]
        notes.assume("background_by_name", f"{source} was read as the background, by its name.")
        return replace(found, background=deepcopy(read))

    return lambda draft: replace(draft, files=draft.files + files, find=partial(find, draft))
