import re

import pytest

from unsmear.formats.headings import heading
from unsmear_service.web.meanings import MEANINGS


def test_the_page_needs_no_key_and_may_run_only_its_own_scripts_and_styles(server):
    answer = server.client(None).get("/").raise_for_status()
    rules = answer.headers["Content-Security-Policy"].split("; ")
    policy = dict(rule.split(" ", 1) for rule in rules)
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"


def test_the_scripts_are_light_and_never_older_than_the_server(server):
    http = server.client(None)
    scripts = [
        http.get(path) for path in set(re.findall(r'"(static/.+?\.js)"', http.get("/").text))
    ]
    assert any("d3" in str(script.url) for script in scripts)
    assert sum(len(script.raise_for_status().content) for script in scripts) < 1_500_000
    assert {script.headers["Cache-Control"] for script in scripts} == {"no-cache"}


@pytest.mark.parametrize("kind", MEANINGS)
def test_the_readers_understand_each_choice_in_a_columns_menus_and_tell_them_apart(kind):
    units = [unit for meaning in MEANINGS[kind] for unit in meaning.units]
    assert [unit.heading for unit in units if heading(unit.heading).role is None] == []
    assert len({unit.reading for unit in units}) == len(units)


def test_the_pages_own_calls_keep_projects_apart(server):
    ours, theirs = server.new_project(), server.new_project()
    request = {"method": "mlem-bs", "detector": "gsf", "options": {"bootstrap_ci": False}}
    request["measurement"] = {"counts": {"3in": 5300, "5in": 18400}}
    own, other = (
        client.post("/v1/jobs", json=request, headers={"Prefer": "wait=60"}).json()["id"]
        for client in (ours, theirs)
    )
    for path in (f"{own}/overlay/{own}", f"{own}/draft"):
        assert ours.get(f"/v1/jobs/{path}").status_code == 200
    overlays = f"{own}/overlay/{other}", f"{other}/overlay/{own}"
    for path in (f"{other}/presentation", f"{other}/draft", *overlays):
        assert ours.get(f"/v1/jobs/{path}").status_code == 404
        assert server.client(None).get(f"/v1/jobs/{path}").status_code == 401
    files = {"file": ("a.csv", b"counts\n1\n2\n")}
    assert server.client(None).post("/v1/previews/measurement", files=files).status_code == 401
    assert ours.post("/v1/previews/measurement", files=files).json()["tables"][0]["n_rows"] == 2
    assert ours.get("/v1/measurements").json()["items"] == []
