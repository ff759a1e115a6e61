import re


def test_the_page_needs_no_key_and_may_run_only_its_own_scripts(server):
    answer = server.client(None).get("/").raise_for_status()
    rules = answer.headers["Content-Security-Policy"].split("; ")
    policy = dict(rule.split(" ", 1) for rule in rules)
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["connect-src"] == "'self'"


def test_the_plotting_library_is_cached_for_good_and_the_modules_are_not(server):
    http = server.client(None)
    library = re.search(r'src="(plotly-[\w.]+\.js)"', http.get("/").text)[1]
    packed, plain = (
        http.get(library, headers={"Accept-Encoding": e}) for e in ("gzip", "identity")
    )
    assert "immutable" in packed.headers["Cache-Control"]
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2
    assert packed.content == plain.content
    assert http.get("/static/main.js").headers["Cache-Control"] == "no-cache"
