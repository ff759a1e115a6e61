import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pytest

import unsmear
from tests.client.test_client import COUNTS, READING, smeared_events
from tests.servers import COMMAND, wait_until
from unsmear.exports import ENDINGS
from unsmear.formats import FORMS
from unsmear.methods.entropy.models import EntropyOptions
from unsmear.methods.mlem.models import MlemOptions
from unsmear_client.commands import unfold
from unsmear_client.commands.flags import declared_flags, flag_for

SEEDED = ["--random-state", 1, "--n-bootstrap", 50]
SPHERES = ["unfold", "-d", "gsf", "run.csv", "--live-time", 600, *SEEDED]
SLOW = ["--recipe", "published", "--n-bootstrap", "2000", "--max-iterations", "100000"]
SLOW += ["--tolerance", "0", "--ks-patience", "none"]


def write_counts(path, counts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("sphere,counts\n" + "".join(f"{k},{v}\n" for k, v in counts.items()))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_counts(tmp_path / "run.csv", COUNTS)
    return tmp_path


def result_of(command, *arguments, code=0):
    return json.loads(command(*arguments, "--format", "json", code=code).stdout)


def test_unfold_prints_a_table_and_writes_every_format(anywhere, folder):
    outputs = [word for ending in ENDINGS.values() for word in ("-o", f"out.{ending}")]
    lines = anywhere(*SPHERES, *outputs).stdout.splitlines()
    expected = unsmear.unfold("gsf", READING, random_state=1, n_bootstrap=50)
    dose = next(line.split() for line in lines if line.endswith("µSv/h"))
    assert " ".join(dose[:5]) == "H*(10) up to 20 MeV"
    h10 = expected.integrals["h10"]
    assert float(dose[5]) / 3600e-6 == pytest.approx(h10.value, abs=h10.standard_uncertainty / 9)
    assert [line.split()[0] for line in lines[1:61]] == [str(index) for index in range(60)]
    assert lines[-2] == "Acceptable fit"
    saved = json.loads((folder / "out.json").read_bytes())
    np.testing.assert_allclose(saved["ci_high"], expected.ci_high, rtol=1e-9)
    for format, start in {"csv": b"#", "flu": b"Unsm", "png": b"\x89PNG", "pdf": b"%PDF"}.items():
        assert (folder / f"out.{format}").read_bytes().startswith(start)


SAMPLES = {
    "Am-Be": "-d lbnl-ambe/smearedResp_01_250.rsp lbnl-ambe/stat_100_phs_01.phs "
    "--measured-range 0.16,none",
    "KSU": "-d ksu-spheres/generic.fmt ksu-spheres/generic.ibu",
    "ROOT": "-d root/Test_ns.root --detector-object hresponse --detector-measured-axis x "
    "root/Test_ns.root --object Rmeasure",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_unfold_with_one_command_here_and_there(samples, here, there, monkeypatch, name):
    monkeypatch.chdir(samples)
    arguments = ["unfold", *SAMPLES[name].split(), *SEEDED]
    # No spectrum explains the KSU pair's bare counter.
    code = 3 if name == "KSU" else 0
    local, remote = (result_of(command, *arguments, code=code) for command in (here, there))
    for field in ("spectrum", "ci_low", "ci_high"):
        np.testing.assert_allclose(local[field], remote[field], rtol=1e-6)
    assert local["provenance"] == remote["provenance"]
    if name == "Am-Be":
        assert local["integrals"]["total"]["value"] == pytest.approx(1.8e5, rel=0.1)
        assert local["integrals"]["mean_energy"]["value"] == pytest.approx(4, abs=0.2)
    elif name == "KSU":
        assert local["integrals"]["h10"]["value"] > 0
    else:
        import uproot

        with uproot.open("root/Test_ns.root") as file:
            truth = file["sig"].values()
        assert np.abs(local["spectrum"] - truth).sum() < 0.05 * truth.sum()


def test_flags_become_the_requests_options_and_inputs(there, client, folder):
    write_counts(folder / "blank" / "run.csv", dict.fromkeys(COUNTS, 40))
    (folder / "start.csv").write_text("low (MeV),high (MeV),fluence\n1e-9,0.1,1\n0.1,10,5\n")
    flags = (
        "--no-wait -l site=a=b -b blank/run.csv --background-live-time 300 --no-bootstrap-ci "
        "--initial-spectrum start.csv --initial-spectrum-per lethargy --recipe published "
        "--ks-patience none --auto-params --n-basis-grid 8 --beta-relative-grid 0,1e-3 "
        "--channel-range 1, --weighting-curve mine:pGy=1,2;3,4 --random-state 18446744073709551615"
    )
    request = client.request(there(*SPHERES, *flags.split()).stdout.strip())
    wanted = {
        "bootstrap_ci": False,
        "ks_patience": None,
        "n_basis_grid": [8],
        "beta_relative_grid": [0, 1e-3],
        "channel_range": [1, None],
        "random_state": 2**64 - 1,
        "weighting_curves": {
            "mine": {"energies": [1, 3], "values": [2, 4], "unit": "pGy", "energy_unit": None}
        },
    }
    assert {name: request["options"][name] for name in wanted} == wanted
    assert request["labels"] == {"site": "a=b"}
    assert request["options"]["initial_spectrum"]["per"] == "lethargy"
    background = request["measurement"]["background"]
    assert (background["counts"]["3in"], background["live_time"]) == (40, 300)
    assert not list(client.stored("measurement"))


def test_events_unfold_in_two_dimensions_and_a_format_that_fails_costs_no_other(anywhere, folder):
    x, y = smeared_events(6000), smeared_events(6001)
    truth = np.column_stack([x["truth"], y["truth"][1:]])
    measured = truth + np.random.default_rng(0).normal(0, 0.3, truth.shape)
    np.savez("sim.npz", truth=truth, measured=measured)
    np.savez("data.npz", events=measured[:2000])
    flags = "-m entropy-mise -s sim.npz data.npz --n-true-bins 8 --true-range 0,6;0,6"
    outcome = anywhere("unfold", *flags.split(), *SEEDED, "-o", "a.flu", "-o", "a.pdf", code=2)
    assert "'a.flu' was not written" in outcome.stderr
    assert "Centroid 2" in outcome.stdout
    assert [path.name for path in folder.glob("a.*")] == ["a.pdf"]


def test_every_option_and_form_field_has_a_flag_of_its_own(here):
    models = [("options", MlemOptions), ("options", EntropyOptions), *FORMS.items()]
    help = here("unfold", "--help").stdout.split()
    for part, model in models:
        assert all(flag_for(part, field) in help for field in model.model_fields)
    flags = [flag for option in [*unfold.params, *declared_flags()] for flag in option.opts]
    assert len(flags) == len(set(flags))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--n-basis 1", "--n-basis: Input should be greater"),
        ("--regularization 2", "--regularization: unknown field"),
        ("--live-time soon", "--live-time: must be numbers"),
        ("-m guess", "'guess' is not one of 'mlem-bs', 'entropy-mise'"),
        ("--ci-alpha a", "cannot read 'a'"),
        ("--weighting-curve a=1", "cannot read '1'"),
        ("--detector-particle neutron", "no detector file is given"),
        ("missing.csv", "there is no file 'missing.csv'"),
        ("-s run.csv", "exactly one of --detector and --simulation"),
        ("-l sample", "needs a name"),
        ("-o out.docx", "must end in one of"),
        ("-o nowhere/out.csv", "no folder 'nowhere'"),
        ("-o ./run.csv", "is one of the inputs"),
    ],
)
def test_bad_input_names_the_flag_and_the_cause(anywhere, flags, message):
    outcome = anywhere(*SPHERES, *flags.split(), code=2)
    assert message in outcome.stderr
    assert not outcome.stdout


def test_a_poor_fit_is_delivered_with_its_own_exit_code(anywhere, folder):
    write_counts(folder / "run.csv", COUNTS | {"6in": 90_000, "8in": 1000})
    outcome = anywhere(*SPHERES, "--format", "csv", code=3)
    assert "POOR FIT" in outcome.stderr
    assert "# verdict,poor_fit" in outcome.stdout


def test_jobs_are_listed_fetched_and_canceled(there):
    label = "note=[red]x[/red]\x9b31m"
    done = there(*SPHERES, "--no-wait", "-l", label).stdout.strip()
    assert "Acceptable fit" in there("fetch", done).stdout
    slow = there(*SPHERES, *SLOW, "--no-wait").stdout.strip()
    there("fetch", slow, "--timeout", 0, code=7)
    assert there("cancel", slow).stdout == f"{slow} canceled\n"
    there("fetch", slow, code=4)
    there("fetch", "job_unknown", code=6)
    _, row = there("jobs", "--label", label).stdout.splitlines()
    assert row.startswith(done)
    assert row.split()[-3:] == ["succeeded", "ok", r"note=[red]x[/red]\x9b31m"]
    assert json.loads(there("jobs", "--json", "--limit", 1).stdout)["id"] == slow


def test_a_wrong_key_is_a_refusal_and_local_needs_none(server, there_at):
    command = there_at(server.url, "wrong")
    command(*SPHERES, code=6)
    command(*SPHERES, "--local")


def test_a_terminal_shows_progress_and_ctrl_c_cancels_the_job(server, key, client):
    screen, terminal = pty.openpty()
    arguments = [*COMMAND, *map(str, SPHERES), *SLOW, "-l", "ctrl=c", "--url", server.url]
    environment = os.environ | {"UNSMEAR_API_KEY": key, "TERM": "xterm"}
    with (
        os.fdopen(screen, "rb", buffering=0) as shown,
        subprocess.Popen(arguments, stderr=terminal, env=environment) as process,
    ):
        os.close(terminal)
        wait_until(lambda: b"%" in shown.read(4096))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert [job.status for job in client.jobs(labels={"ctrl": "c"})] == ["canceled"]


def test_help_imports_no_heavy_library():
    code = (
        "import sys; from unsmear_service.__main__ import main;"
        "main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {"unfold", "jobs", "fetch", "cancel"} <= words
    assert not {"numpy", "httpx", "pydantic", "rich"} & words
