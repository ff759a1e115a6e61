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


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


RUNNERS = {
    "python": [sys.executable, "-W", "error", "-c"],
    "bash": ["bash", "-euo", "pipefail", "-c"],
}
EXAMPLES = [(page, language) for page in PAGES for language in RUNNERS if blocks(page, language)]


@pytest.mark.parametrize(
    ("page", "language"), EXAMPLES, ids=lambda value: getattr(value, "name", value)
)
def test_the_examples_of_a_page_run(page, language, server, tmp_path):
    if language == "bash" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = {
        "UNSMEAR_URL": server.url,
        "UNSMEAR_API_KEY": server.key,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    done = subprocess.run(
        [*RUNNERS[language], "\n".join(blocks(page, language))],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_what_the_models_say():
    assert reference.PAGE.read_text() == reference.text(), "run: python -m tools.reference"


def test_the_public_names_stay():
    inputs = {"Detector", "Measurement", "Simulation", "Spectrum", "sphere_set"}
    assert inputs | {"InputError", "Result", "identify", "run", "unfold"} <= set(unsmear.__all__)
    assert all(callable(getattr(unsmear, name)) for name in unsmear.__all__)
