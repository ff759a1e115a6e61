import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unsmear
from tools import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


RUNNERS = {
    "python": [sys.executable, "-W", "error", "-c"],
    "bash": ["bash", "-euo", "pipefail", "-c"],
}


def scripts(page):
    """Each language's blocks as one script, in the order in which the languages first appear."""
    found = {}
    for language, block in re.findall(
        r"(?ms)^```(python|bash)\n(.*?)^```", page.read_text("utf-8")
    ):
        found[language] = found.get(language, "") + block
    return found


@pytest.mark.parametrize(
    "page", [page for page in PAGES if scripts(page)], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run(page, server, tmp_path):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = {
        "UNSMEAR_URL": server.url,
        "UNSMEAR_API_KEY": server.key,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for language, script in scripts(page).items():
        done = subprocess.run(
            [*RUNNERS[language], script],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_what_the_models_say():
    assert reference.PAGE.read_text() == reference.text(), "run: python -m tools.reference"


def test_the_public_names_stay():
    inputs = {"Detector", "Measurement", "Simulation", "Spectrum", "sphere_set"}
    assert inputs | {
        "InputError",
        "Result",
        "calibrate",
        "identify",
        "run",
        "unfold",
        "unfold_survey",
    } == set(unsmear.__all__)
    assert all(callable(getattr(unsmear, name)) for name in unsmear.__all__)
