import numpy as np

import unsmear


def events(random, signal, fakes):
    truth = np.append(random.normal(5, 0.7, signal), np.full(fakes, np.nan))
    measured = np.where(np.isnan(truth), random.uniform(0, 10, len(truth)), truth)
    return truth, random.normal(measured, 0.2)


def test_more_fakes_than_were_simulated_are_noisier_too():
    """Half as many again would otherwise make χ² half as large again where they dominate."""
    random = np.random.default_rng(0)
    truth, measured = events(random, 150_000, 50_000)
    found = unsmear.unfold(
        simulation={"truth": truth, "measured": measured},
        measurement={"events": events(random, 12_000, 8_000)[1]},
        method="entropy-mise",
        true_edges=np.linspace(3, 7, 7),
        measured_edges=np.linspace(0, 10, 301),
        checks=False,
    )
    assert found.nuisances["fakes"].value > 0.5
    assert found.verdict == "ok"
    assert 0.8 < found.fit.chi2 / found.fit.degrees_of_freedom < 1.2
