"""Readings of spheres from an analyser file for each: the sums over a region of interest."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from unsmear.axes.channels import channel_key
from unsmear.formats.exposures import with_uncertainties
from unsmear.formats.files import File, shown
from unsmear.formats.findings import FoundReading, Notes
from unsmear.formats.forms import MeasurementForm
from unsmear.formats.instruments.analysers import NONE, is_analyser_file, pick
from unsmear.formats.instruments.runs import Run
from unsmear.foundation.errors import InputError, listing

_SPHERE_IN_NAME = re.compile(r"(?<![\d.])\d{1,2}(?:[.,p]\d+)?[ _-]?(?:inch|in)(?![a-z])|bare", re.I)
# 4_5in may be 4.5in, and a metal shell or cover makes it another sphere.
_UNCLEAR_NAME = re.compile(r"(?<![a-z\d])\d[_-]5[ _-]?in|(?<![a-z])(pb|cd|cu|lead)(?![a-z])", re.I)
_PLAIN_SIZE = str.maketrans(",pP", "...", " _-")
_BACKGROUND_MARK = re.compile(
    r"[ _-]?(?:background|(?:(?<![a-z])|(?<=in))(?:bg|bkg|bkgd|bgd|blank)(?![a-z]))", re.I
)


def are_spheres(files: Sequence[File], form: MeasurementForm) -> bool:
    """Whether analyser files stand for a sphere each, and not for a spectrum and its background."""
    analysed = [file for file in files if is_analyser_file(file, form)]
    named = {match[0].lower() for file in analysed if (match := _SPHERE_IN_NAME.search(file.stem))}
    return bool(analysed and (form.signal or form.roi or len(analysed) > 2 or len(named) > 1))


def read(files: Sequence[File], form: MeasurementForm, notes: Notes) -> FoundReading:
    analysed = [file for file in files if is_analyser_file(file, form)]
    if others := [file.base_name for file in files if file not in analysed]:
        notes.assume("files_not_read", f"Not analyser files, and so not read: {listing(others)}.")
    backgrounds = _backgrounds(analysed, form, notes)
    signals = _signals([file for file in analysed if file not in backgrounds], form)
    with_own_file = set(map(channel_key, backgrounds.values()))
    of_each = Notes(choices=notes.choices)
    runs, background_runs = [], []
    for file, sphere in signals.items():
        notes.record(file, "signal", sphere)
        is_wanted = channel_key(sphere) not in with_own_file and form.background != [NONE]
        signal, stored = pick(file, form, of_each, None if is_wanted else NONE)
        runs.append((file, sphere, _summed(file, signal, form, of_each)))
        if stored:
            background_runs.append((file, sphere, _summed(file, stored, form, of_each)))
    for file, sphere in backgrounds.items():
        notes.record(file, "background", sphere)
        run, _ = pick(file, form, of_each, NONE)
        background_runs.append((file, sphere, _summed(file, run, form, of_each)))
    # A folder may have a thousand files, so what they have in common is said once.
    ordered = sorted(of_each.assumptions, key=lambda note: note.code)
    for code, same in groupby(ordered, lambda note: note.code):
        first, *more = same
        notes.assume(code, first.message + f" The like holds for {len(more)} more." * bool(more))
    rest = f" and {len(analysed) - 1} more" * (len(analysed) > 1)
    return replace(
        _reading(runs, form, notes),
        name=next(iter(signals)).base_name[:100] + rest,
        background=_reading(background_runs, form, notes) if background_runs else None,
    )


def _signals(files: list[File], form: MeasurementForm) -> dict[File, str]:
    spheres = _spheres_of({file.base_name: file for file in files}, "signal", form.signal)
    unmapped = [file.base_name for file in files if file not in spheres]
    if unmapped or not spheres:
        raise InputError(
            "signal",
            f"which sphere measured {listing(unmapped) or 'the source'}? Give a list such as "
            "a.Spe=3in, b.Spe=5in, or a pattern in which * stands for the sphere: run_*.Spe",
        )
    return dict(sorted(spheres.items(), key=lambda item: _natural(item[1])))


def _natural(name: str) -> tuple[float, str]:
    size = re.match(r"\d+(\.\d+)?", channel_key(name))
    return float(size[0]) if size else np.inf, name


def _backgrounds(files: Sequence[File], form: MeasurementForm, notes: Notes) -> dict[File, str]:
    if form.background == [NONE]:
        return {}
    if form.background is not None or isinstance(form.signal, dict):
        return _spheres_of({f.base_name: f for f in files}, "background", form.background or {})
    # Less its mark, a background's name is its signal's.
    marked = {_BACKGROUND_MARK.sub("", f.base_name): f for f in files if marks_background(f)}
    if not marked:
        return {}
    names = listing(file.base_name for file in marked.values())
    spheres = _spheres_of(marked, "background", form.signal)
    if len(spheres) < sum(map(marks_background, files)) and (form.signal or spheres):
        raise InputError("background", f"give the sphere of each of {names}, as in 'signal'")
    notes.assume("background_by_name", f"Read as backgrounds, by their names: {names}.")
    return spheres


def marks_background(file: File) -> bool:
    return _BACKGROUND_MARK.search(file.stem) is not None


def unmarked(stem: str, of_spheres: bool) -> str:
    """What is left of a file's name without the words for its background and its sphere."""
    stem = _BACKGROUND_MARK.sub("", stem)
    return (_SPHERE_IN_NAME.sub("", stem) if of_spheres else stem).strip(" _-")


def _spheres_of(
    files: dict[str, File], field: str, given: dict[str, str] | list[str] | None
) -> dict[File, str]:
    """The sphere of each file that a map, some patterns or its own name gives one."""
    if given is None:
        clear = (name for name in files if not _UNCLEAR_NAME.search(name))
        found = ((files[name], _SPHERE_IN_NAME.findall(name)) for name in clear)
        return {file: names[0].translate(_PLAIN_SIZE) for file, names in found if len(names) == 1}
    if isinstance(given, dict):
        known = {name.casefold(): file for name, file in files.items()}
        wanted = {File(name, b"").base_name.casefold(): sphere for name, sphere in given.items()}
        if absent := [shown(name) for name in wanted if name not in known]:
            raise InputError(field, f"names {listing(absent)}, which is not among the files")
        return {known[name]: sphere for name, sphere in wanted.items()}
    spheres: dict[File, str] = {}
    for pattern in given:
        before, star, after = pattern.partition("*")
        parts = f"{re.escape(before)}(.+){re.escape(after)}"
        matches = {file: re.fullmatch(parts, name, re.I) for name, file in files.items()}
        if not star or not any(matches.values()):
            raise InputError(field, f"{shown(pattern)} is no pattern with a * that fits a file")
        spheres |= {file: match[1] for file, match in matches.items() if match}
    return spheres


def _summed(file: File, run: Run, form: MeasurementForm, notes: Notes) -> Run:
    if len(run.counts) == 1:
        return run  # A counter has applied its threshold already.
    if form.roi is None and len(run.regions) != 1:
        cause = (
            f"stores {len(run.regions)} regions of interest, and a sphere's reading is the sum "
            "over one; give 'roi': its first and last channel, such as 600-854"
        )
        raise file.ask("roi", cause, [f"{first}-{last}" for first, last in run.regions])
    if form.roi is None:
        notes.assume("stored_roi", "Each reading is the sum over the region stored in its file.")
    first, last = form.roi or run.regions[0]
    lowest, highest = run.first_channel, run.first_channel + len(run.counts) - 1
    if not lowest <= first <= last <= highest:
        cause = f"has the channels {lowest} to {highest}, not {first} to {last}"
        raise file.error(cause, field="roi")
    notes.record(file, "roi", f"{first}-{last}")
    return replace(run, counts=run.counts[first - lowest : last - lowest + 1].sum(keepdims=True))


def _reading(
    spheres: list[tuple[File, str, Run]], form: MeasurementForm, notes: Notes
) -> FoundReading:
    files, names, runs = zip(*spheres, strict=True)
    live, real = [run.live_time for run in runs], [run.real_time for run in runs]
    if any(live) and not all(live):
        raise files[live.index(None)].error("states no live time, though the other files do")
    counts = np.concatenate([run.counts for run in runs])
    return replace(
        with_uncertainties(files[0], counts, None, form.quantity or "counts", notes),
        channels=list(names),
        live_time=np.array(live) if all(live) else None,
        real_time=np.array(real) if all(real) else None,
        measured_at=min(filter(None, (run.start for run in runs)), default=None),
    )
