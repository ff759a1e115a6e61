import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageColor
from pypdf import PdfReader

from tests.exports.results import HOSTILE, RECORD, made_up, with_fit
from unsmear import unfold
from unsmear.exports import Laboratory, Record, render
from unsmear.exports.canvas import new_figure
from unsmear.exports.plots import draw_row
from unsmear.exports.style import COLOURS
from unsmear.results.blocks import Chart, Facts, Scale, Series
from unsmear.results.presentation import present
from unsmear.results.presentation.verdict import VERDICTS
from unsmear.results.result import Result


def pdf_pages(result, record=RECORD):
    pages = PdfReader(io.BytesIO(render(result, "pdf", record))).pages
    return [" ".join(page.extract_text().split()) for page in pages]


def drawn(section, result):
    figure = new_figure(3)
    draw_row(figure, 0, present(result, RECORD).sections[section].blocks[:1])
    return figure.axes[0]


@pytest.fixture(scope="module")
def report():
    return pdf_pages(made_up(unconstrained_bins=[59]))


def test_the_first_page_gives_verdict_dose_version_and_seed(report):
    for text in (
        "Acceptable fit",
        "H*(10) 3.60 0.25 0.50 3.24 to 4.32 µSv/h",
        "Unsmear 9.8.7",
        "seed 424242",
        "2026-03-04 09:31:00 UTC",
        "Page 1",
        f"of {len(report)}",
    ):
        assert text in report[0]


def test_the_report_gives_what_the_answer_rests_on(report):
    for text in (
        f"Detector: gsf {'ab' * 32}",
        f"run 7.csv {'ef' * 32}",
        "Counting 0.089 (12%)",
        "Response 0.24 (88%)",
        "Checked and approved by Name Date Signature",
        "A prior for neutrons was used.",
        "stop_reason explained",
        "measured_range [0.16, open]",
        "59 631.0 1000 not measured",
    ):
        assert text in " ".join(report)


@pytest.mark.parametrize("label", HOSTILE)
def test_a_label_stays_text_in_the_report(report, label):
    assert label in report[0]


def test_characters_that_the_typefaces_lack_are_spelled_out():
    record = Record(labels={"site": "ก a\u202eb"})
    assert r"\u0e01 a\u202eb" in pdf_pages(made_up(5), record)[0]


def test_east_asian_text_prints_as_itself_from_a_font_inside_the_report():
    laboratory = Laboratory("中性子標準研究室 <b>", "茨城県東海村\n白方 2-4")
    record = Record(labels={"sample": "样品 ガラス 서울"}, project="測定", laboratory=laboratory)
    result = with_fit(made_up(5, 2), channels=["裸", "球 5in"])
    pages = PdfReader(io.BytesIO(render(result, "pdf", record))).pages
    text = " ".join(pages[0].extract_text().split())
    assert "中性子標準研究室 <b> 茨城県東海村 白方 2-4" in text
    assert "Project 測定" in text
    assert all("样品 ガラス 서울" in page.extract_text() for page in pages)
    fonts = pages[0]["/Resources"]["/Font"].values()
    (font,) = (font for font in fonts if "Droid" in font["/BaseFont"])
    assert "/FontFile2" in font["/FontDescriptor"]
    # Matplotlib warns of a glyph that it lacks, and a warning fails a test.
    assert drawn("fit", result).figure.axes[1].get_xticklabels()[0].get_text() == "裸"
    render(result, "png", record)


def test_a_poor_fit_is_named_on_every_page():
    result = with_fit(made_up(verdict="poor_fit"), worst_channels=["5in", "3in"])
    pages = pdf_pages(result)
    assert len(pages) > 1
    assert all("POOR FIT" in page for page in pages)
    assert "Worst channels: 5in, 3in." in pages[0]


def test_an_upper_limit_is_never_given_as_a_value():
    first = pdf_pages(made_up(verdict="upper_limit"))[0]
    assert "UPPER LIMIT" in first
    assert "H*(10) < 4.4" in first
    assert "Mean energy not determined" in first
    assert "3.6" not in first


def test_the_longest_labels_and_assumptions_run_over_pages():
    record = Record(labels={"W" * 128: "東" * 1020 + " end"})
    result = made_up(5, assumptions=[{"code": "long", "message": "word " * 3000 + "last"}])
    text = " ".join(pdf_pages(result, record))
    assert "東 end" in text
    assert "word last" in text


def test_an_entropy_result_is_reported_with_its_scan_and_tests():
    response = 0.6 * np.eye(5) + 0.2 * np.eye(5, k=1)
    detector = {"response": response, "edges": np.arange(6)}
    counts = {"counts": [90, 260, 300, 150, 40]}
    result = unfold(detector, counts, method="entropy-mise", n_bootstrap=20, random_state=1)
    text = " ".join(pdf_pages(result))
    assert "Entropy-MISE" in text
    assert "pearson.p_value" in text
    assert "Dose" not in text
    scan = drawn("diagnostics", result).lines[0]
    np.testing.assert_array_equal(scan.get_ydata(), result.diagnostics.mise_scan.mise)


def test_a_new_method_is_reported_under_its_title_and_with_its_panels():
    class Bare(Result):
        method_title = "Guesswork"

    class WithPanels(Bare):
        def panels(self):
            curve = Series("Luck", "line", np.arange(3.0), np.array([5.0, 4.0, 2.0]))
            chart = Chart("Luck by try", Scale("Try"), Scale("Luck"), [curve])
            return [Facts("Tries", [("Coins tossed", "17")]), chart]

    fields = made_up(5).model_dump(exclude={"diagnostics"})
    assert "Guesswork, calibrated recipe" in pdf_pages(Bare.parse(fields))[0]
    assert "Coins tossed 17" in " ".join(pdf_pages(WithPanels.parse(fields)))
    assert drawn("diagnostics", WithPanels.parse(fields)).lines[0].get_ydata().tolist() == [5, 4, 2]


def test_a_large_result_makes_a_short_report():
    pages = pdf_pages(made_up(1000, 2048, lethargy=False))
    assert len(pages) <= 4
    assert "10 worst of 2,048 channels" in " ".join(pages)


ODD_RESULTS = {
    "one bin and one channel": made_up(1, 1, intervals=False),
    "nothing at all": made_up(5, intervals=False, spectrum=[0] * 5, verdict="upper_limit"),
    "three dimensions": made_up(30, dimensions=3, unconstrained_bins=[2], verdict="poor_fit"),
    "formulae as names": with_fit(made_up(5, 5, unit="1/$\\frac{$"), channels=HOSTILE),
    "huge contents": made_up(5, intervals=False, spectrum=[1e70, 0, 1e-70, 1, 1]),
}


@pytest.mark.parametrize("name", ODD_RESULTS)
def test_odd_results_are_drawn_under_their_verdict(name):
    result = ODD_RESULTS[name]
    image = Image.open(io.BytesIO(render(result, "png", RECORD)))
    banner = "white" if result.verdict == "ok" else COLOURS[VERDICTS[result.verdict].tone]
    assert image.getpixel((5, 5)) == ImageColor.getrgb(banner)
    assert "Prepared by" in " ".join(pdf_pages(result, Record()))


@pytest.mark.parametrize(
    ("lethargy", "scale", "width"), [(True, "log", np.log(1e12) / 60), (False, "linear", 20 / 60)]
)
def test_the_spectrum_is_drawn_as_a_density_on_the_axis_that_suits(lethargy, scale, width):
    result = made_up(lethargy=lethargy)
    axes = drawn("spectrum", result)
    assert axes.get_xscale() == scale
    np.testing.assert_allclose(axes.lines[0].get_ydata()[::2], result.spectrum / width)


def test_a_first_edge_at_zero_stays_on_the_log_axis():
    edges = np.append(0, np.geomspace(1e-8, 1e3, 60))
    assert drawn("spectrum", made_up(edges=edges)).get_xlim() == pytest.approx((1e-9, 1e3))


def test_unconstrained_bins_are_a_named_gap():
    axes = drawn("spectrum", made_up(unconstrained_bins=[0, 59]))
    assert np.flatnonzero(np.isnan(axes.lines[0].get_ydata()[::2])).tolist() == [0, 59]
    assert "Not measured" in axes.get_legend_handles_labels()[1]


def test_two_detectors_channels_are_drawn_one_after_another():
    low = np.tile(np.arange(50.0), 2)
    result = with_fit(
        made_up(n_channels=100), channels=[*range(50)] * 2, channel_low=low, channel_high=low + 1
    )
    np.testing.assert_array_equal(drawn("fit", result).lines[0].get_xdata(), np.arange(100))


def test_threads_draw_what_one_thread_draws():
    results = [made_up(20), made_up(30, lethargy=False)]

    def both(result):
        return render(result, "png", RECORD), pdf_pages(result)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(both, results)) == [both(result) for result in results]


def test_uneven_channels_do_not_print_through_the_readings():
    edges = np.cumsum(np.tile([1.0, 3.0], 51))[:101]
    widths = np.diff(edges)
    result = with_fit(
        made_up(n_channels=100), channel_low=edges[:-1], channel_high=edges[1:], measured=7 * widths
    )
    np.testing.assert_allclose(drawn("fit", result).lines[0].get_ydata(), 7)
