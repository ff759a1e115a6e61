import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.servers"]

SAMPLES = Path(__file__).parents[2] / "shared" / "samples"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """Other people's real files, which are not part of the project."""
    if not SAMPLES.is_dir():
        pytest.skip(f"the folder of sample files, {SAMPLES}, is absent")
    return SAMPLES


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "samples" in getattr(item, "fixturenames", ()):
            item.add_marker("samples")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("UNSMEAR_TESTS_FORBID_SKIPS"):
        report.outcome = "failed"
    return report
