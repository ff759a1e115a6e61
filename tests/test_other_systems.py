"""The command as on Windows and on Arm, as far as a Linux process can be made to resemble them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from unsmear.exports import ENDINGS
from unsmear_service.commands import COMMANDS as SERVER_COMMANDS

EXAMPLES = Path(__file__).parents[1] / "examples"
WINDOWS = """
import os, signal, subprocess, sys, types, warnings
import click.core

click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
del os.fork, os.fchmod, os.getuid, os.killpg, os.sched_getaffinity, signal.SIGHUP, signal.SIGKILL
warnings.simplefilter("ignore", EncodingWarning)
warnings.filterwarnings("error", category=EncodingWarning, module="unsmear")
"""
ARM = "import sys; sys.modules['SpecUtils'] = None"
COUNTS = {3: 5300, 5: 18400, 10: 17200}


def run(system, *arguments, code=0):
    script = f"{system}\nfrom unsmear_service.__main__ import main; main()"
    variables = {name: value for name, value in os.environ.items() if "UNSMEAR" not in name}
    done = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", "-c", script, *map(str, arguments)],
        env=variables | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
        timeout=180,
    )
    assert done.returncode == code, done.stderr
    return done


@pytest.fixture(autouse=True)
def analyser_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for inches, count in COUNTS.items():
        for name, peak in ((f"cf{inches}.Spe", count), (f"cf{inches}bg.Spe", 100)):
            channels = "\n".join(str(peak * (index == 40)) for index in range(128))
            text = f"$SPEC_ID:\nrun\n$MEAS_TIM:\n600 601\n$DATA:\n0 127\n{channels}\n"
            (tmp_path / name).write_text(text)


def test_redirected_help_escapes_what_the_code_page_lacks():
    assert r"\u03bb" in run(WINDOWS, "unfold", "--help").stdout


@pytest.mark.parametrize("name", [command.name for command in SERVER_COMMANDS])
def test_a_server_command_says_what_it_needs(name):
    [line] = run(WINDOWS, name, code=1).stderr.splitlines()
    assert f"'unsmear {name}' belongs to the server, which needs Linux or macOS" in line


def test_patterns_stay_as_typed_and_every_format_is_written():
    patterns = ["cf*.Spe", "--signal", "cf*.Spe", "--background", "cf*bg.Spe", "--roi", "30-50"]
    outputs = [word for ending in ENDINGS.values() for word in ("-o", f"out.{ending}")]
    done = run(WINDOWS, "unfold", "-d", "gsf", *patterns, *outputs, "-l", "site=Řež")
    assert "µSv/h" in done.stdout
    assert r"\u03c7²" in done.stdout
    assert json.loads(Path("out.json").read_bytes())["fit"]["measured"] == list(COUNTS.values())
    assert "Řež" in Path("out.csv").read_text("utf-8")


def test_events_unfold_without_posix():
    files = ["-s", EXAMPLES / "simulation.csv", EXAMPLES / "events.csv"]
    done = run(WINDOWS, "unfold", "-m", "entropy-mise", *files, "--format", "json")
    assert json.loads(done.stdout)["verdict"] == "ok"


def test_without_specutils_an_analyser_file_is_refused_with_the_cause():
    done = run(ARM, "unfold", "-d", "gsf", "cf3.Spe", code=2)
    assert "cf3.Spe: needs SandiaSpecUtils" in done.stderr
