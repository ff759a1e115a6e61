"""Results come back from the store bit for bit, and take little room there."""

import base64
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

import unsmear
from benchmarks.cases import large_case
from tests.service.calls import WAIT, read, sphere_job
from unsmear.foundation.packing import pack
from unsmear.results.covariance_factor import rounded
from unsmear.results.result import correlation_of
from unsmear_worker import schema
from unsmear_worker.records import open_result
from unsmear_worker.result_format import decode, encode

STORED = (
    "l*B41wJ-f3AqfEhf~#Y1a&l#CVRUJ4Zosi)Z+2mFX<=?-WnX4tV{~tFz>)$3n8Xh#wJ-f31~C8t00000006`fD77#B"
    "AO<l2000000002Q4=A-S{U8Q00000000000#1AO7Fa00}F#rGn000000K^X{wJ-f31~C8t00000006`fD77#BAO<l2"
    "000000002Q4=A-S{U8Q0000OO01yZO#1AO7Fa00}F#rHSKmb5M0K)"
)


def random_factor(seed, rows, columns):
    random = np.random.default_rng(seed)
    scales = 10.0 ** random.uniform(-40, 40, columns) * (random.random(columns) > 0.1)
    return random.normal(size=(rows, columns)).cumsum(axis=1) * scales


FACTORS = st.builds(random_factor, st.integers(0, 999), st.integers(1, 40), st.integers(1, 6))


@given(FACTORS)
def test_a_rounded_factor_keeps_the_correlations_and_multiplies_out_exactly(factor):
    short = rounded(factor)
    covariance = short.T @ short
    np.testing.assert_allclose(
        correlation_of(covariance), correlation_of(factor.T @ factor), atol=1e-6
    )
    np.testing.assert_allclose(covariance.diagonal(), (factor**2).sum(axis=0), rtol=1e-6)
    exact = np.frompyfunc(Fraction, 1, 1)(short)
    assert (exact.T @ exact == covariance).all()


@given(FACTORS, st.booleans(), st.booleans())
def test_any_factor_and_correlation_come_back_as_they_were(factor, is_rounded, agrees):
    factor = rounded(factor) if is_rounded else factor
    correlation = correlation_of(factor.T @ factor) * (1 if agrees else 0.5)
    fields = {"correlation": correlation, "covariance_factor": factor, "unit": "µSv"}
    assert pack(decode(encode(fields)[0])) == pack(fields)


def test_a_record_of_this_format_keeps_its_meaning():
    fields = decode(base64.b85decode(STORED))
    assert fields["covariance_factor"].tolist() == [[3, 4, 0], [4, 3, 0]]
    assert fields["correlation"].tolist() == [[1, 0.96, 0], [0.96, 1, 0], [0, 0, 1]]


def test_a_sphere_job_is_stored_whole_in_20_kB(server):
    http = server.new_project()
    batch = sphere_job()
    batch["measurements"] = [batch.pop("measurement")]
    [row] = http.post("/v1/batches", json=batch, headers=WAIT).json()["items"]
    with server.database() as database:
        content = database.row(select(schema.results).filter_by(job_id=row["job_id"]))["content"]
        with database.read() as connection:
            figures = "SELECT length(figures) FROM jobs WHERE id = ?"
            table_bytes = connection.exec_driver_sql(figures, (row["job_id"],)).scalar()
    assert read(http, "/v1/usage")["storage_bytes"] + table_bytes < 20_000
    stored = open_result(content).model_copy(update={"correlation_url": None})
    assert stored.to_bytes() == unsmear.run(sphere_job()).to_bytes()


def test_a_result_of_1000_bins_is_stored_whole_in_one_and_a_half_megabytes():
    case = large_case(0, total=1e7)
    result = unsmear.unfold(case.detector, {"counts": case.counts})
    content, _ = encode(result.model_dump())
    assert len(content) < 1_450_000
    assert open_result(content).to_bytes() == result.to_bytes()
