"""The summary as a report to sign."""

from dataclasses import replace

from unsmear.exports.pdf import report
from unsmear.results.presentation.survey import present_survey
from unsmear.results.record import Record
from unsmear.results.survey import SurveyResult
from unsmear.results.wording import utc_time


def write(survey: SurveyResult, record: Record) -> bytes:
    shown = present_survey(survey, record)
    words = [survey.name, "Unsmear", record.job_id or utc_time(record.ended_at)]
    record = replace(record, labels=survey.shared_labels)
    return report("Survey summary", shown, record, " · ".join(filter(None, words)))
