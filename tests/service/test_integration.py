"""What data acquisition and a LIMS rely on."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

from pypdf import PdfReader

from tests.servers import wait_until
from tests.service.calls import (
    MEASUREMENT,
    WAIT,
    cancel,
    ended,
    endless_job,
    problem,
    read,
    refusal,
    run,
    sphere_job,
    submit,
    upload,
)
from unsmear_service import listing
from unsmear_service.examples import EXAMPLES

QUICK = {"recipe": "published", "bootstrap_ci": False, "max_iterations": 5}


def batch_of(measurements, job=None):
    fields = {k: v for k, v in (job or sphere_job()).items() if k != "measurement"}
    return fields | {"measurements": measurements}


def ids_of(http, **params):
    return [job["id"] for job in read(http, "/v1/jobs", **params)["items"]]


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(any_server, http):
    measurement = upload(http, "measurements", MEASUREMENT)
    request = {"method": "mlem-bs", "detector": "gsf", "measurement": measurement}
    key = {"Idempotency-Key": "run-7"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda _: http.post("/v1/jobs", json=request, headers=key), range(6))
        )
    [job_id] = ids_of(http)
    assert {answer.json()["id"] for answer in answers} == {job_id}
    ended(http, job_id)

    http.delete(f"/v1/measurements/{measurement}").raise_for_status()
    again = http.post(
        "/v1/jobs", content=json.dumps(request, sort_keys=True, indent=1), headers=key
    )
    assert (again.status_code, again.json()["id"]) == (200, job_id)
    assert refusal(http.post("/v1/jobs", json=sphere_job(), headers=key))[0] == "Idempotency-Key"
    assert submit(any_server.new_project(), sphere_job(), **key) != job_id
    http.delete(f"/v1/jobs/{job_id}").raise_for_status()
    assert submit(http, sphere_job(), **key) != job_id


def test_jobs_are_listed_newest_first_and_filtered(http):
    long_value = "".join(chr(0x4E00 + 7 * index) for index in range(1024))
    a, b, c = (
        run(http, sphere_job(QUICK, labels=labels))["id"]
        for labels in (
            {"hall": "1", "at": "12:30"},
            {"hall": "2", "note": long_value},
            {"hall": "1"},
        )
    )
    d = submit(http, endless_job(labels={"hall": "1"}))
    cancel(http, d)
    assert ids_of(http) == ids_of(http, status="", label="", cursor="") == [d, c, b, a]
    assert ids_of(http, label="hall:1") == [d, c, a]
    assert ids_of(http, label=["hall:1", "at:12:30"]) == [a]
    assert ids_of(http, label=f"note:{long_value}") == [b]
    assert ids_of(http, label="hall:1", status="succeeded", order="ended") == [a, c]
    assert ids_of(http, status=["succeeded", "canceled"], limit=3) == [d, c, b]
    assert read(http, "/v1/jobs", order="ended", status="failed")["next_cursor"] == "e4"
    assert ids_of(http, label="hall:' OR 1=1 --") == ids_of(http, method="entropy-mise") == []
    first = read(http, "/v1/jobs", label="hall:1", limit=2)
    last = read(http, "/v1/jobs", label="hall:1", cursor=first["next_cursor"])
    assert ([job["id"] for job in last["items"]], last["next_cursor"]) == ([a], None)
    assert "result" not in last["items"][0]
    assert refusal(http.get("/v1/jobs?lable=a:b")) == (
        "lable",
        "unknown field; the nearest valid name is 'label'",
    )
    assert refusal(http.get(f"/v1/jobs?order=ended&cursor={first['next_cursor']}"))[0] == "cursor"


def test_a_poller_of_the_feed_sees_every_job_once_while_workers_commit(http):
    cursor, seen = read(http, "/v1/jobs", order="ended")["next_cursor"], []
    batch = http.post("/v1/batches", json=batch_of([MEASUREMENT] * 100, sphere_job(QUICK))).json()

    def follow():
        nonlocal cursor
        page = read(http, "/v1/jobs", order="ended", cursor=cursor)
        seen.extend(job["id"] for job in page["items"])
        cursor = page["next_cursor"]
        return len(seen) >= 100

    wait_until(follow)
    follow()
    assert sorted(seen) == sorted(row["job_id"] for row in batch["items"])


def test_a_filtered_feed_finds_matches_that_lie_far_apart(http):
    wanted = []
    for index in range(12):
        labels = {"wanted": str(index in {5, 6, 11})}
        job = run(http, sphere_job(QUICK, labels=labels))
        wanted += [job["id"]] * (index in {5, 6, 11})
    pages = [{"next_cursor": ""}]
    for _ in range(4):
        query = {"label": "wanted:True", "limit": 1, "cursor": pages[-1]["next_cursor"]}
        pages.append(read(http, "/v1/jobs", order="ended", **query))
    assert [job["id"] for page in pages[1:] for job in page["items"]] == wanted
    assert [page["has_more"] for page in pages[1:]] == [True, True, False, False]


def test_a_batch_gives_one_table_with_the_numbers_of_single_jobs(http):
    measurements = [
        MEASUREMENT | {"name": "=1+1"},
        upload(http, "measurements", MEASUREMENT | {"live_time": 300}),
    ]
    headers = WAIT | {"Idempotency-Key": "survey"}
    answer = http.post("/v1/batches", json=batch_of(measurements), headers=headers)
    batch = answer.json()
    assert (answer.status_code, batch["status"], batch["counts"]["succeeded"]) == (200, "ended", 2)
    assert http.post("/v1/batches", json=batch_of(measurements), headers=headers).json() == batch
    doses = [
        run(http, sphere_job(measurement=m))["result"]["integrals"]["h10"]["value"]
        for m in measurements
    ]
    assert [row["integrals"]["h10"]["value"] for row in batch["items"]] == doses
    table = list(
        csv.DictReader(http.get(f"/v1/batches/{batch['id']}?format=csv").text.splitlines())
    )
    assert [float(row["h10_value"]) for row in table] == doses
    assert table[0]["name"] == "'=1+1"
    assert http.delete(f"/v1/batches/{batch['id']}").status_code == 204
    problem(http.get(f"/v1/batches/{batch['id']}"), 404, "not-found")
    assert len(ids_of(http)) == 2


def test_one_bad_measurement_refuses_the_whole_batch_by_its_index(http):
    for bad in ({"counts": {"77in": 5}}, {"counts": {"3in": -5}}, "mea_0"):
        field, _ = refusal(http.post("/v1/batches", json=batch_of([MEASUREMENT, bad])))
        assert field.startswith("measurements.1")
    assert (
        refusal(http.post("/v1/batches", json=batch_of([MEASUREMENT] * 1001)))[0] == "measurements"
    )
    assert ids_of(http) == []


def test_a_batch_is_canceled_as_one(http):
    path = http.post("/v1/batches", json=batch_of([MEASUREMENT] * 3, endless_job())).headers[
        "location"
    ]
    problem(http.delete(path), 409, "conflict")
    assert http.post(f"{path}/cancel").json()["counts"]["canceled"] == 3
    assert read(http, "/v1/usage")["queued_jobs"] == 0


def test_only_a_job_that_asks_for_it_expires(http):
    kept, brief = run(http, sphere_job(QUICK)), run(http, sphere_job(QUICK, expires_after=1))
    assert brief["expires_at"] > brief["ended_at"]
    wait_until(lambda: ids_of(http) == [kept["id"]])


def test_a_search_finds_labels_and_names_as_plain_text_in_any_letter_case(http):
    named = MEASUREMENT | {"name": "Straße 4"}
    ids = [
        submit(http, sphere_job(labels={"sample": "A-17"})),
        submit(http, sphere_job(labels={"Sample": "ÄΩ_1", "note": "50% \\ 'x'"})),
        submit(http, sphere_job(measurement=named)),
    ]
    for text, expected in {
        **dict.fromkeys(["A-17", "a-17", "sample: A-17", " SAMPLE:a-1 ", ids[0]], ids[:1]),
        **dict.fromkeys(["äω", "_", "%", "\\ 'X"], ids[1:2]),
        **dict.fromkeys(["A_17", "A%7", "A.17", "note: A-17"], ids[:0]),
        "STRASSE": ids[2:],
        "sample": [ids[1], ids[0]],
    }.items():
        found = read(http, "/v1/jobs", search=text)["items"]
        assert [job["id"] for job in found] == expected, text
    first = read(http, "/v1/jobs", search="sample", limit=1)
    rest = read(http, "/v1/jobs", search="sample", cursor=first["next_cursor"])
    assert [(job["name"], rest["has_more"]) for job in rest["items"]] == [("A-17 · #1", False)]


def test_a_long_search_goes_on_from_page_to_page_and_misses_nothing(server, monkeypatch):
    http = server.new_project()
    ids = [submit(http, sphere_job(labels={"sample": text})) for text in "aabbbbaba"]
    monkeypatch.setattr(listing, "_SEARCHED_FOR_A_PAGE", 2)
    found, cursor = [], ""
    with server.database() as database:
        while cursor is not None:
            wanted = listing.JobFilter(search=": A", cursor=cursor, limit=1)
            page = listing.job_page(database, http.project, wanted)
            found, cursor = found + [job.id for job in page.items], page.next_cursor
            assert page.has_more == (cursor is not None)
    assert found == [ids[index] for index in (8, 6, 1, 0)]


def test_a_report_names_the_laboratory_and_its_file_the_sample(server):
    http = server.new_project()
    laboratory = {"laboratory_name": "Strahlenschutz Nord", "laboratory_address": "Am Ring 1\nKiel"}
    http.patch(f"/v1/projects/{http.project}", json=laboratory).raise_for_status()
    assert read(http, "/v1/usage").items() >= laboratory.items()
    job = run(http, sphere_job(labels={"sample": 'Tür "3"\r\n'}))
    answer = http.get(f"/v1/jobs/{job['id']}/result?format=pdf")
    assert answer.headers["content-disposition"] == (
        "attachment; filename=\"T_r-3_1.pdf\"; filename*=UTF-8''T%C3%BCr-3_1.pdf"
    )
    text = PdfReader(io.BytesIO(answer.content)).pages[0].extract_text()
    assert "Strahlenschutz Nord" in text
    assert "Kiel" in text


def test_uploads_are_listed_with_a_line_that_tells_them_apart(server):
    http = server.new_project()
    for plural, body, description in (
        ("measurements", MEASUREMENT, "4 channels, 44,300 counts, 600 s"),
        ("measurements", {"events": [1.5]}, "1 event"),
        (
            "measurements",
            {"counts": [1, 2], "live_time": [5, 7.5], "background": {"counts": 0, "live_time": 1}},
            "2 channels, 3 counts, 5 to 7.5 s, with background",
        ),
        ("detectors", EXAMPLES["detector"]["Three channels"], "3 channels × 3 bins, 0 to 3"),
        ("simulations", EXAMPLES["simulation"]["Sixty events"], "60 events"),
        ("spectra", {"values": [1, 2]}, "2 values per bin"),
    ):
        upload(http, plural, body)
        assert read(http, f"/v1/{plural}")["items"][0]["description"] == description
    files = {"file": ("hall.csv", b"sphere,counts\n3in,5\n5in,7\n")}
    stored = http.post("/v1/measurements", files=files).json()
    assert stored["description"] == "2 channels, 12 counts, from hall.csv"
