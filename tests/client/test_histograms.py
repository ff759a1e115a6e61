"""A result as `hist` objects, from a server."""

import numpy as np

import unsmear
from unsmear.exports import histograms


def test_the_client_gives_the_librarys_histograms_with_each_sources_covariance(client):
    response = 0.6 * np.eye(4) + 0.2 * np.eye(4, k=1)
    detector = {"response": response, "edges": [0, 1, 3, 6, 10], "calibration_uncertainty": 0.05}
    inputs = detector, {"counts": [900, 2600, 3000, 1500]}
    here = unsmear.unfold(*inputs, random_state=1)
    found = client.histograms(client.unfold(*inputs, random_state=1).job_id)
    assert found.keys() == histograms(here).keys()
    np.testing.assert_allclose(found["spectrum"].values(), here.spectrum, rtol=1e-9)
    np.testing.assert_array_equal(found["spectrum"].axes[0].edges, [0, 1, 3, 6, 10])
    scale = found["sources/calibration/covariance"].values()
    (shift,) = here.shifts["calibration"]
    np.testing.assert_allclose(scale, np.outer(shift, shift), rtol=1e-6)


def test_backgrounds_may_be_histograms_and_their_shifts_come_back(client):
    import hist

    def histogram(values):
        return hist.Hist(hist.axis.Regular(4, 0, 4), data=np.array(values, float))

    detector = {"response": 0.8 * np.eye(4), "edges": np.arange(5), "channel_edges": np.arange(5)}
    top = {"counts": histogram([400, 300, 200, 100]), "scale_uncertainty": 0.2}
    measurement = {"counts": histogram([9000, 7000, 5000, 3000]), "backgrounds": {"top": top}}
    result = client.unfold(detector, measurement, method="tikhonov", regularization=0)
    np.testing.assert_allclose(result.shifts["top"], [[-100, -75, -50, -25]])
    assert (list(result.nuisances), result.checks) == (["top"], None)
