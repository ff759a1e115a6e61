import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    def axis(bins, label):
        return hist.axis.Regular(bins, 0, 6, label=label)

    path = tmp_path_factory.mktemp("root") / "a.root"
    truth, measured = [1, 1, 1, 4], [1, 1, 3, 9]
    lists = {"truth": np.array([1.5, 2.5]), "reco": np.array([1.25, np.nan], dtype=np.float32)}
    with uproot.recreate(path) as file:
        file["counts"] = hist.Hist(axis(3, "E [keV]")).fill(measured)
        file["runs/empty"] = hist.Hist(axis(3, "E [keV]")).fill([1])
        file["weighted"] = hist.Hist(axis(2, "E"), storage="weight").fill(truth, weight=0.5)
        file["generated"] = hist.Hist(axis(2, "E")).fill(truth * 2)
        file["titled"] = hist.Hist(axis(2, "True E [MeV]"), axis(3, "Reco E")).fill(truth, measured)
        file["plain"] = (np.array([[0.5, 0.25], [0, 0.75]]), np.arange(3.0), np.arange(3.0))
        file.mktree("tree", {name: array.dtype for name, array in lists.items()}).extend(lists)
        file.mkrntuple("tuple", lists)
    return {"a.root": path.read_bytes()}


def test_the_object_is_asked_for_by_name(refusal, files):
    assert refusal("detector", files).endswith("give 'object': 'titled', 'plain'")
    assert refusal("spectrum", files, object="tree").startswith("object: ")


def test_the_measured_axis_is_asked_for_if_no_title_tells_it(upload, refusal, files):
    assert refusal("detector", files, object="plain").startswith("measured_axis: ")
    for axis, corner in (("x", 0.25), ("y", 0)):
        assert (
            upload("detector", files, object="plain", measured_axis=axis).response[0, 1] == corner
        )


def test_a_histogram_of_events_is_divided_by_those_generated(upload, refusal, files):
    assert refusal("detector", files, object="titled").startswith("generated: ")
    found = upload("detector", files, object="titled", generated="generated")
    assert_allclose(found.response, [[2 / 6, 0], [1 / 6, 0], [0, 0]])
    assert (found.edges.tolist(), found.energy_unit) == ([0, 3, 6], "MeV")
    assert upload("detector", files, object="titled", generated="sum").response[0, 0] == 2 / 3


def test_a_histogram_is_a_measurement(upload, files):
    found = upload("measurement", files, object="counts", background="runs/empty")
    assert (found.counts.tolist(), found.background.counts.tolist()) == ([2, 1, 0], [1, 0, 0])
    assert (found.channel_edges.tolist(), found.channel_unit) == ([0, 2, 4, 6], "keV")
    assert "overflow_left_out" in [note.code for note in found.notes]


def test_a_weighted_histogram_keeps_its_errors(upload, files):
    found = upload("measurement", files, object="weighted")
    assert_allclose([found.net_counts, found.uncertainties**2], [[1.5, 0.5], [0.75, 0.25]])


@pytest.mark.parametrize("name", ["tree", "tuple"])
def test_a_tree_holds_events(upload, files, name):
    found = upload("simulation", files, object=name)
    assert_array_equal([found.truth, found.measured], [[1.5, 2.5], [1.25, np.nan]])
    assert upload("measurement", files, object=name, events="truth").events.tolist() == [1.5, 2.5]


@pytest.mark.parametrize("length", [3, 500, -20])
def test_a_truncated_file_is_refused(refusal, files, length):
    assert "cut short" in refusal("spectrum", {"a.root": files["a.root"][:length]}, object="counts")
