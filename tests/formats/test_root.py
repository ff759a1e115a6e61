import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal

from unsmear import InputError
from unsmear.likelihood.matching import channel_of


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


@pytest.fixture
def written(tmp_path):
    def written(**objects):
        with uproot.recreate(tmp_path / "b.root") as file:
            file.update(objects)
        return {"b.root": (tmp_path / "b.root").read_bytes()}

    return written


def regular(label, **storage):
    return hist.Hist(hist.axis.Regular(2, 0, 2, label=label), **storage)


def titled(histogram, title):
    writable = uproot.to_writable(histogram)
    writable.member("fYaxis").bases[0]._members["fTitle"] = title
    return writable


@pytest.mark.parametrize("true_first", [False, True])
@pytest.mark.parametrize("generated", ["sum", "all"])
def test_the_true_flow_is_events_from_outside_the_range(upload, written, true_first, generated):
    truth = np.array([-1, -1, -1, 0.5, 0.5, 0.5, 1.5, 1.5, 3, 3])
    measured = np.array([0.5, 0.5, -1, 0.5, 1.5, -1, 1.5, 1.5, 1.5, 5])
    order = slice(None, None, 1 if true_first else -1)
    axes = [regular(label).axes[0] for label in ("true", "reco")]
    response = hist.Hist(*axes[order], storage="weight").fill(*[truth, measured][order], weight=0.5)
    files = written(r=response, all=regular("E", storage="weight").fill(truth, weight=0.5))
    found = upload("detector", files, generated=generated)
    assert_allclose(found.response, [[1 / 3, 0], [1 / 3, 1]])
    origin = found.origin
    assert_allclose([*origin.outside_shares, origin.outside_lost_share], np.array([2, 1, 2]) / 7)
    assert_allclose([*origin.effective_events, origin.effective_measured], [3, 2, 7])
    below, above = np.split(origin.outside_parts, 2, axis=1)
    assert_allclose(7 * np.array([below.sum(axis=1), above.sum(axis=1)]), [[2, 0, 1], [0, 1, 1]])


def test_an_event_beyond_a_histograms_measured_axis_is_in_no_channel(upload, written):
    axes = [regular(label).axes[0] for label in ("true", "reco")]
    response = hist.Hist(*axes).fill([-1, 0.5, 1.5], [0.5, 0.5, 1.5])
    found = upload("detector", written(r=response), generated="sum")
    assert list(channel_of(found, np.array([-7, 0.5, 1.5, 9]))) == [-1, 0, 1, -1]


def test_the_true_flow_of_probabilities_is_named(upload, written):
    response = hist.Hist(*(regular(label).axes[0] for label in ("reco", "true")))
    found = upload("detector", written(r=response.fill([0, 0, 1], [-1, 0, 1]) * 0.5))
    assert (found.origin, [note.code for note in found.notes]) == (None, ["true_flow_left_out"])


def test_bin_labels_name_the_channels(upload, written):
    spheres = hist.axis.StrCategory(["5in", "3in"], label="channel")
    readings = hist.Hist(spheres).fill(["3in", "5in", "5in"])
    response = hist.Hist(spheres, regular("true").axes[0]).fill(["5in", "3in"], [0, 1])
    files = written(counts=readings, response=response)
    assert upload("measurement", files).counts == {"5in": 2, "3in": 1}
    found = upload("detector", files)
    assert (found.channels, found.channel_edges) == (["5in", "3in"], None)


def test_labels_go_by_their_bin_and_every_filled_bin_needs_one(upload, refusal, written):
    def labelled(filled):
        axis = hist.axis.StrCategory(["", "b", "c"])
        histogram = uproot.to_writable(hist.Hist(axis).fill(filled))
        histogram.member("fXaxis").member("fLabels").bases[0]._data.reverse()
        return written(counts=histogram)

    assert upload("measurement", labelled(list("bcc"))).counts == {"b": 1, "c": 2}
    assert "none for the bins 1" in refusal("measurement", labelled(["", "b"]))


def test_a_spectrum_keeps_its_errors_and_unit_and_names_its_flow(upload, written):
    files = written(s=regular("E [GeV]", storage="weight").fill([0, 0, 0, 0, 1, 7], weight=2))
    found = upload("spectrum", files)
    assert (found.edges.tolist(), found.energy_unit) == ([0, 1, 2], "GeV")
    assert found.statistical_uncertainty.tolist() == [0.5, 1]
    assert "overflow (2)" in found.notes[0].message


def test_a_response_in_gev_is_converted_to_the_unit_that_is_given(upload, written):
    axes = (regular(label).axes[0] for label in ("reco", "true E [GeV]"))
    files = written(r=hist.Hist(*axes).fill([0, 1], [0, 1]))
    found = upload("detector", files)
    assert (found.edges.tolist(), found.energy_unit) == ([0, 1, 2], "GeV")
    assert upload("detector", files, energy_unit="tev").edges.tolist() == [0, 0.001, 0.002]
    assert upload("detector", files, energy_unit="MeV").edges.tolist() == [0, 1000, 2000]


def test_the_title_of_the_values_is_not_passed_over(upload, refusal, written):
    files = written(s=titled(regular("E").fill([0, 1]), "dN/dE"))
    assert refusal("spectrum", files).startswith("per: ")
    assert upload("spectrum", files, per="energy").per == "energy"
    files = written(s=titled(regular("E").fill([0, 1]), "Counts / s"))
    assert refusal("measurement", files).startswith("quantity: ")
    files = written(s=titled(regular("E").fill([0, 1]), "Events / 1 MeV"))
    assert upload("measurement", files).counts.tolist() == [1, 1]


def test_a_question_lists_every_object_whole_and_with_its_shape(upload, written):
    names = [f"selection_with_two_leptons_and_at_least_one_jet_{number}" for number in range(25)]
    square = (np.eye(2), np.arange(3.0), np.arange(3.0))
    files = written(**dict.fromkeys(names, regular("E").fill([0])), square=square)
    with pytest.raises(InputError) as caught:
        upload("spectrum", files)
    question = caught.value.question
    assert [answer.value for answer in question.answers] == names
    assert question.answers[-1].detail == "TH1D, 2 bins from 0 to 2"
    assert question.objects[-1].detail == "TH2D, 2 × 2 bins from 0 to 2 and 0 to 2"


def test_every_choice_is_offered_and_recorded(upload, files):
    with pytest.raises(InputError) as caught:
        upload("detector", files, object="titled")
    assert [answer.value for answer in caught.value.question.answers][:3] == ["sum", "-", "counts"]
    found = upload("detector", files, object="titled", generated="generated")
    recorded = {choice.subject: choice.value for choice in found.choices}
    wanted = {"object": "titled", "measured_axis": "y", "generated": "generated"}
    assert wanted.items() <= recorded.items()


def test_a_wrong_file_says_what_it_holds(refusal, written):
    files = written(s=regular("E").fill([0]))
    assert "'s' (a TH1D, which looks like a spectrum)" in refusal("detector", files)
    assert "is not a ROOT file" in refusal("detector", {"a.root": "energy,3in\n1,2\n"})


@pytest.mark.parametrize("kind", ["measurement", "spectrum"])
def test_a_histogram_whose_title_states_a_scale_is_refused(refusal, written, kind):
    files = written(s=titled(regular("E").fill([0, 1]), "Counts (x1000)"))
    assert "rescaled" in refusal(kind, files)
    named = uproot.to_writable(regular("E").fill([0, 1]))
    named.bases[0].bases[0]._members["fTitle"] = "Counts (x1000)"
    assert "rescaled" in refusal(kind, written(s=named))
