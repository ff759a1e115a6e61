"""What a job and its files are called."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unsmear.exports import Record, file_name


@pytest.mark.parametrize(
    ("known", "name", "file"),
    [
        ({"labels": {"sample": "A-17"}}, "A-17", "A-17.pdf"),
        ({"labels": {"sample": "A-17"}, "number": 4}, "A-17 · #4", "A-17_4.pdf"),
        ({"labels": {"a": "x", "b": "y", "Position": "P 3"}}, "P 3 · x", "P-3_x.pdf"),
        ({"labels": {"hall": "B"}, "measurement_name": "door"}, "door · B", "door_B.pdf"),
        ({"labels": {"sample": "A", "by": "X"}, "measurement_name": "m.csv"}, "A", "A.pdf"),
        ({"measurement_name": "door.csv"}, "door.csv", "door.pdf"),
        ({"labels": {"sample": "東海 1"}}, "東海 1", "東海-1.pdf"),
        ({"labels": {"sample": '../a"\r\nb'}}, '../a" b', "a-b.pdf"),
        ({"labels": {"sample": "nul"}}, "nul", "_nul.pdf"),
        ({"job_id": "job_0123", "number": 7}, "Job #7", "unfolding_7.pdf"),
        ({}, "Unfolding", "unfolding.pdf"),
    ],
)
def test_a_job_and_its_files_are_named_after_the_sample(known, name, file):
    record = Record(**known)
    assert (record.name, file_name(record, "pdf")) == (name, file)


@given(st.dictionaries(st.text(), st.text(max_size=300)), st.none() | st.text())
def test_any_labels_give_safe_names_that_differ_between_runs(labels, measurement):
    one, other = (Record(labels=labels, measurement_name=measurement, number=n) for n in (1, 11))
    assert one.name != other.name
    assert file_name(one, "csv") != file_name(other, "csv")
    assert re.fullmatch(r"\w[\w.-]*\.csv", file_name(one, "csv"))
    assert len(file_name(one, "csv").encode()) <= 255
