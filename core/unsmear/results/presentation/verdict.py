"""Whether the numbers can be relied on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from unsmear.results.blocks import Banner, Tone
from unsmear.results.result import JobResult, Result, Verdict
from unsmear.results.wording import rounded, typeset


class VerdictWords(NamedTuple):
    tone: Tone
    name: str
    headline: str


VERDICTS: dict[Verdict, VerdictWords] = {
    "ok": VerdictWords("good", "Acceptable fit", "Acceptable fit"),
    "poor_fit": VerdictWords("bad", "Poor fit", "POOR FIT: do not rely on these numbers"),
    "upper_limit": VerdictWords("warn", "Upper limit", "UPPER LIMIT: no signal above background"),
}


def verdict_banner(result: Result, lead: str = "") -> Banner:
    fit, words = result.fit, VERDICTS[result.verdict]
    chance = f"= {rounded(fit.p_value, 2)}" if fit.p_value >= 1e-6 else f"< {typeset('1e-6')}"
    freedom = f"{fit.degrees_of_freedom:.1f}"
    sentences = [f"χ² = {rounded(fit.chi2)} for {freedom} degrees of freedom, p {chance}."]
    if result.method == "fold":
        explains = "explains" if fit.acceptable else "does not explain"
        sentences.append(f"The given spectrum {explains} the readings. Every figure is its own.")
    elif not fit.acceptable:
        sentences.append("No plausible spectrum explains all of these readings with this detector.")
    if result.verdict == "upper_limit":
        sentences.append("The readings are consistent with the background alone.")
    for title, channels in (
        ("Worst channels", fit.worst_channels),
        ("Channels that disagree with the others", fit.suspect_channels),
    ):
        if channels:
            sentences.append(f"{title}: {', '.join(map(str, channels[:10]))}.")
    brief = f"χ² / dof = {rounded(fit.chi2, 3)} / {freedom}"
    return with_doubts(
        Banner(words.tone, lead + words.headline, " ".join(sentences), brief), [result]
    )


def calibration_doubts(results: Iterable[JobResult]) -> str:
    notes = (note for result in results for note in result.assumptions)
    return " ".join(dict.fromkeys(n.message for n in notes if n.code == "calibration_doubtful"))


def with_doubts(banner: Banner, results: Iterable[JobResult]) -> Banner:
    """No fit can see a wrong calibration, so a good one must not be shown in green."""
    if not (doubts := calibration_doubts(results)):
        return banner
    return replace(
        banner,
        tone="bad" if banner.tone == "bad" else "warn",
        headline=f"{banner.headline}; DOUBTFUL CALIBRATION",
        detail=f"{banner.detail} The detector’s calibration is in doubt: {doubts}",
    )
