"""A point before three digits may part thousands, wherever the number stands."""

import numpy as np
import pytest

ROWS = "3in;530\n5in;184\n"


def first(values):
    return next(iter(values.values())) if isinstance(values, dict) else np.ravel(values)[0]


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("Kugel;Impulse;Messzeit\n3in;530;100.000\n5in;184;100.000\n", "live_time"),
        ("Kugel,Impulse,Messzeit\n3in,530,100.000\n5in,184,100.000\n", "live_time"),
        ("Kugel;Impulse;Messzeit\n3in;530;100.000 s\n5in;184;100.000 s\n", "live_time"),
        ("Kugel (Zoll);Impulse;Messzeit\n2.5;530;100.000\n5;184;100.000\n", "live_time"),
        ("Name;Impulse;Messzeit\n1.1;530;100.000\n1.2;184;100.000\n", "live_time"),
        ("Impulse;Messzeit\n" + "5.300;100.000\n" * 60, "live_time"),
        (f"Messzeit: 100.000 s\nKugel;Impulse\n{ROWS}", "live_time"),
        (f"Live time: 100.000 s\nKugel;Impulse\n{ROWS}", "live_time"),
        (f"Monitor: 100.000\nKugel;Impulse\n{ROWS}", "monitor"),
        ("sphere rate error monitor\n3in 5 1 100.000\n5in 6 1 100.000\n", "monitor"),
        ("sphere net error\n3in 100.000 730\n5in 1.840 40\n", "net_counts"),
        ("sphere,counts\n3in,100.000\n5in,184.000\n", "counts"),
        ("sphere rate\n3in 100.000\n5in 1.840\n", "rates"),
    ],
)
def test_it_is_asked_about(upload, refusal, text, field):
    assert refusal("measurement", text).startswith("decimal: ")
    for mark, expected in (("point", 100), ("comma", 100_000)):
        assert first(getattr(upload("measurement", text, decimal=mark), field)) == expected


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("sphere,counts,time\n3in,5300,599.873\n5in,184,599.120\n", 599.873),
        ("sphere;counts;time\n3in;530;100.000\n5in;184;99.5\n", 100),
        ("sphere;counts;time\n3in;530;100.000\n5in;184;99,5\n", 100_000),
        ("sphere;counts;time\n3in;530;100.000\n5in;1.840.000;600\n", 100_000),
        ("Messzeit: 100.000 s\nKugel;Netto;Fehler\n3in;530;23,5\n", 100_000),
        (f"Messzeit: 1.000.000 s\nKugel;Impulse\n{ROWS}", 1e6),
        (f"Messzeit: 599,5 s\nKugel;Impulse\n{ROWS}", 599.5),
    ],
)
def test_another_number_settles_it(upload, text, seconds):
    assert first(upload("measurement", text).live_time) == seconds
