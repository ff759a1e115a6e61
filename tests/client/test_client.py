import subprocess
import sys

import hist
import numpy as np
import pytest

import unsmear
from unsmear_client import (
    ApiError,
    BadInputError,
    Client,
    ClientError,
    JobFailedError,
    WaitTimeoutError,
)
from unsmear_client.encoding import input_fields

COUNTS = {"3in": 5300, "5in": 18400, "10in": 17200, "18in": 3400}
READING = {"counts": COUNTS, "live_time": 600}
QUICK = {"random_state": 1, "n_bootstrap": 50}
SLOW = {
    "recipe": "published",
    "n_bootstrap": 2000,
    "max_iterations": 100_000,
    "tolerance": 0,
    "ks_patience": None,
}
RESPONSE = 0.6 * np.eye(6) + 0.2 * np.eye(6, k=1) + 0.1 * np.eye(6, k=-1)
DETECTOR = {"response": RESPONSE, "edges": np.arange(7), "channel_edges": np.arange(7)}
READINGS = np.round(RESPONSE @ [100, 400, 900, 700, 300, 100])


def histogram(values, storage=None, **axis):
    filled = hist.Hist(hist.axis.Regular(6, 0, 6, **axis), storage=storage or hist.storage.Double())
    return filled.fill(np.repeat(np.arange(6) + 0.5, values.astype(int)))


def smeared_events(size):
    rng = np.random.default_rng(size)
    truth = rng.uniform(0, 6, size)
    measured = np.where(rng.random(size) < 0.9, truth + rng.normal(0, 0.3, size), np.nan)
    return {"truth": truth, "measured": measured}


def test_unfold_returns_the_librarys_numbers_as_arrays(client):
    result = client.unfold("gsf", READING, **QUICK)
    expected = unsmear.unfold("gsf", READING, **QUICK)
    for name in ("edges", "spectrum", "ci_low", "ci_high", "correlation"):
        assert isinstance(getattr(result, name), np.ndarray)
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), 1e-9, 1e-12)
    assert result.integrals["h10"].value == pytest.approx(expected.integrals["h10"].value)
    assert result.fit.residuals.shape == (4,)
    assert isinstance(result.diagnostics["ks_history"], np.ndarray)
    np.testing.assert_allclose(client.covariance(result.job_id), expected.covariance(), 1e-6, 1e-9)


def test_a_stored_request_gives_the_same_numbers_again(client):
    first = client.unfold(DETECTOR, READINGS, n_bootstrap=50)
    again = client.result(client.submit_request(client.request(first.job_id)))
    np.testing.assert_array_equal(again.ci_high, first.ci_high)


def test_histograms_give_what_their_arrays_give(client):
    axes = (hist.axis.Regular(6, 0, 6, name=name) for name in ("true", "reco"))
    response = hist.Hist(*axes, data=RESPONSE.T)
    start = READINGS[::-1].copy()
    plain = client.unfold(
        DETECTOR, {"counts": READINGS, "live_time": 2}, initial_spectrum=start, **QUICK
    )
    reading = {"counts": histogram(READINGS), "live_time": 2}
    result = client.unfold(response, reading, initial_spectrum=histogram(start), **QUICK)
    np.testing.assert_allclose(result.spectrum, plain.spectrum, rtol=1e-6)


def test_the_librarys_own_objects_are_accepted(client):
    stored = client.store("detector", unsmear.sphere_set("ptb"))
    assert stored["sha256"] == unsmear.sphere_set("ptb").digest


def test_a_weighted_histogram_keeps_its_uncertainties():
    fields = input_fields("measurement", histogram(READINGS, hist.storage.Weight()) * 0.5)
    np.testing.assert_allclose(fields["net_counts"], READINGS / 2)
    np.testing.assert_allclose(fields["uncertainties"], np.sqrt(READINGS) / 2)


def test_a_category_axis_names_the_channels():
    spheres = hist.Hist(hist.axis.StrCategory(list(COUNTS)), data=list(COUNTS.values()))
    assert input_fields("measurement", spheres) == {"counts": COUNTS}


@pytest.mark.parametrize(
    ("kind", "source", "cause"),
    [
        ("measurement", histogram(READINGS).fill([1.0], weight=0.5), "Weight storage"),
        ("measurement", hist.Hist.new.Reg(2, 0, 1).Mean(), "profile"),
        ("measurement", hist.Hist.new.Reg(2, 0, 1).Reg(2, 0, 1).Double(), "2 axes, not 1"),
        ("detector", hist.Hist.new.Reg(2, 0, 1).Reg(2, 0, 1).Double(), "cannot tell"),
    ],
)
def test_a_histogram_that_could_be_misread_is_refused(kind, source, cause):
    with pytest.raises(ClientError, match=cause):
        input_fields(kind, source)


def test_long_event_lists_go_as_npz_and_leave_nothing_behind(client):
    simulation, events = smeared_events(30_000), smeared_events(25_000)["measured"]
    pair = {
        "simulation": simulation,
        "measurement": {"events": events[~np.isnan(events)], "live_time": 10},
    }
    options = {"method": "entropy-mise", "n_true_bins": 6, **QUICK}
    result = client.unfold(**pair, **options)
    assert result.provenance["input_files"].keys() == {"simulation", "measurement"}
    np.testing.assert_allclose(result.spectrum, unsmear.unfold(**pair, **options).spectrum)
    assert not list(client.stored("simulation"))


def test_identify_gives_a_detector_to_unfold_with(client):
    edges = np.arange(7)
    detector = client.identify(smeared_events(2000), true_edges=edges, measured_edges=edges)
    np.testing.assert_array_equal(client.unfold(detector, READINGS, **QUICK).edges, edges)


def test_an_uploaded_file_is_used_by_its_id(client, tmp_path):
    path = tmp_path / "run.csv"
    path.write_text("\n".join(map(str, COUNTS.values())))
    stored = client.upload("measurement", path, channels=list(COUNTS), live_time=600)
    assert (stored["counts"], stored["live_time"]) == (COUNTS, 600)
    result = client.unfold("gsf", stored["id"], **QUICK)
    assert client.download(result.job_id, "csv").startswith(b"# unsmear")


def test_the_callers_key_makes_one_job_of_two_submissions(client):
    events = {"events": np.random.default_rng(0).uniform(0, 6, 25_000)}
    first, second = (client.submit(DETECTOR, events, idempotency_key="7", **QUICK) for _ in "ab")
    assert first.id == second.id
    assert client.submit(DETECTOR, READINGS).id != client.submit(DETECTOR, READINGS).id


def test_a_batch_gives_a_row_for_each_measurement(client):
    batch = client.wait_batch(client.submit_batch(DETECTOR, [READINGS, 2 * READINGS], **QUICK))
    first, second = (row.integrals["total"].value for row in batch.rows)
    assert second == pytest.approx(2 * first, rel=0.02)
    assert client.result(batch.rows[0].job_id).spectrum.sum() == pytest.approx(first)


def test_lists_and_the_feed_go_past_one_page_and_resume(client):
    labels = {"run": "a&b:c"}
    tiny = {"labels": labels, "recipe": "published", "bootstrap_ci": False, "max_iterations": 1}
    batch = client.wait_batch(client.submit_batch(DETECTOR, [READINGS] * 101, **tiny))
    ids = {row.job_id for row in batch.rows}
    assert {job.id for job in client.jobs(status="succeeded", labels=labels)} == ids
    pages = list(client.ended(labels=labels))
    assert sorted(job.id for jobs, _ in pages for job in jobs) == sorted(ids)
    following = client.ended(pages[-1][1], labels=labels, poll_seconds=0.02)
    later = client.submit(DETECTOR, READINGS, **tiny)
    assert [job.id for job in next(following)[0]] == [later.id]


def test_a_job_outlives_a_wait_and_can_be_canceled_and_deleted(client):
    job, stages = client.submit("gsf", READING, **SLOW), []
    with pytest.raises(WaitTimeoutError, match=job.id):
        client.result(job, timeout=0, progress=lambda _, stage: stages.append(stage))
    assert stages
    assert client.cancel(job).status == "canceled"
    with pytest.raises(JobFailedError, match="was canceled"):
        client.result(job)
    client.delete(job)
    with pytest.raises(ApiError) as gone:
        client.job(job)
    assert gone.value.status == 404


def test_bad_input_names_its_field(client):
    with pytest.raises(BadInputError, match="nearest valid name is 'n_basis'") as refused:
        client.unfold("gsf", READING, n_bassis=5)
    assert refused.value.field == "options.n_bassis"


@pytest.mark.parametrize(
    ("url", "key", "cause"),
    [("lab:8000", "k", "must start with http"), ("http://127.0.0.1", "se\ncret", "no key has")],
)
def test_a_wrong_url_or_key_is_refused_before_any_call(url, key, cause):
    with pytest.raises(ClientError, match=cause):
        Client(url, key)


def test_the_client_imports_nothing_of_the_core():
    code = "import sys; from unsmear_client import Client; print(*sys.modules)"
    assert "unsmear" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
