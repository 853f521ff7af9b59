"""The report's charts and tables, parsed from the page."""

import numpy as np
import pandas as pd
import pytest
from lxml import html

from spamnb import SpamnbError, evaluate
from spamnb.evaluation import report
from spamnb.evaluation.charts import Axis, Chart, Line
from tests.evaluation.support import evaluate_multinomial, generate_topic_texts, write_text_table
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, write_files

HTML_INJECTION = '<img src="x" onerror=alert(1)>'


def get_text(element):
    return " ".join(element.text_content().split())


def parse_points(line):
    return [tuple(map(float, point.split(","))) for point in line.get("points").split()]


def parse_ticks(figure, coordinate):
    """Return the pixel position of each tick label on the axis `coordinate`, x or y."""
    anchor = "middle" if coordinate == "x" else "end"
    labels = figure.xpath(f".//text[@text-anchor='{anchor}' and not(@transform)]")
    return {label.text: float(label.get(coordinate)) for label in labels if label.text[0].isdigit()}


def test_chart_points_align_with_the_axis_ticks():
    x, y = Axis("size", 1, 1000, is_logarithmic=True), Axis("fraction", 0, 1, is_percent=True)
    line = Line("a", np.array([0, 10, 1000]), np.array([0.2, 1, 0]))
    render_chart = report._TEMPLATES.get_template("chart.html").module.render_chart
    figure = html.fromstring(str(render_chart(Chart("title", x, y, [line]))))
    x_pixels, y_pixels = parse_ticks(figure, "x"), parse_ticks(figure, "y")
    assert list(x_pixels) == ["1", "10", "100", "1,000"]
    assert list(y_pixels) == ["0%", "20%", "40%", "60%", "80%", "100%"]
    assert (
        0 < x_pixels["1"] < x_pixels["1,000"] < 460 and 0 < y_pixels["100%"] < y_pixels["0%"] < 320
    )
    expected = [
        (x_pixels[a], y_pixels[b] - 4) for a, b in (("1", "20%"), ("10", "100%"), ("1,000", "0%"))
    ]
    assert np.array(parse_points(figure.find(".//polyline"))) == pytest.approx(
        np.array(expected), abs=1
    )


def test_page_shows_the_metrics_and_charts_of_the_result(tmp_path):
    write_files(
        tmp_path, {"new/spam/1": HAM, "new/ham/1": HAM + b"soon", "new/unlabelled.eml": SPAM}
    )
    result = evaluate(
        SAMPLE_MAIL_DIRECTORY, test=tmp_path / "new", algorithm="default", report=tmp_path / "r"
    )
    page = html.parse(tmp_path / "r").getroot()
    overview, confusion = (
        [[[cell.text_content() for cell in row] for row in part] for part in table]
        for table in page.xpath("//table")
    )
    assert overview == [[["with 95% intervals", "default"]], list(map(list, result.figures()))]
    assert confusion[0] == [["true \\ predicted", "ham", "spam", "precision", "recall", "F1"]]
    assert confusion[1][1] == ["spam", "1", "0", "-", "0.00%", "0.00%"]
    mistake = pd.DataFrame(result.predictions()).set_index("label").loc["spam"]
    assert f"spam classified as ham ({1 - mistake.probability:.2%})" in get_text(page)

    figures = {figure.findtext("figcaption"): figure for figure in page.xpath("//figure")}
    assert list(figures) == ["ROC curve", "Reliability", "Scores: default", "Learning curve"]
    curve = figures["Learning curve"]
    x_pixels = [x for x, _ in parse_points(curve.find(".//polyline"))]
    assert np.diff(x_pixels).min() > 30
    assert x_pixels[0] == pytest.approx(parse_ticks(curve, "x")["10"], abs=1)


@pytest.mark.parametrize("class_count", [2, 3, 120])
def test_notebook_view_and_report_escape_labels(class_count, tmp_path):
    texts, labels = generate_topic_texts([f"{HTML_INJECTION}{n}" for n in range(class_count)])
    result = evaluate_multinomial(
        [HTML_INJECTION + text for text in texts], labels, report=tmp_path / "r.html"
    )
    for markup in (result._repr_html_(), (tmp_path / "r.html").read_text(encoding="utf-8")):
        page = html.fromstring(markup)
        assert not page.xpath("//script | //img | //link | //a | //*[@src or @href]")
        assert (
            HTML_INJECTION in page.text_content()
            and f"{result.macro_f1:.2%}" in page.text_content()
        )
        assert ("only 100 shown" in markup) == (class_count > 100)


def test_report_quotes_the_worst_errors_with_their_clues(tmp_path):
    message = b"Subject: <script>alert(1)</script>\n\n" + HTML_INJECTION.encode() + SPAM
    write_files(tmp_path, {"extra/ham/<b>.eml": message})
    algorithms = ["default", "multinomial"]
    evaluate(
        SAMPLE_MAIL_DIRECTORY,
        tmp_path / "extra",
        algorithm=algorithms,
        seed=0,
        report=tmp_path / "r.html",
    )
    page = html.parse(tmp_path / "r.html").getroot()
    assert not page.xpath("//script | //img | //link | //a | //*[@src or @href]")
    assert len(page.xpath("//svg")) == 5
    for heading in page.xpath("//h2"):
        worst = get_text(heading.xpath("following::article")[0])
        assert worst.startswith("ham classified as spam") and "<b>.eml" in worst
        assert "<script>alert(1)</script>" in worst and "For spam: " in worst
    assert (tmp_path / "r.html").stat().st_mode & 0o077 == 0


def test_report_never_overwrites_a_source(tmp_path):
    source = write_text_table(tmp_path / "t.csv", *generate_topic_texts(["ham", "spam"]))
    with pytest.raises(SpamnbError, match="is a source"):
        evaluate(source, report=source)
    files = [write_files(tmp_path, {"1": HAM, "2": SPAM}) / name for name in "12"]
    with pytest.raises(SpamnbError, match="is a source"):
        evaluate(messages=files, labels=["ham", "spam"], report=files[0])


def test_failed_run_keeps_the_previous_report(tmp_path):
    (tmp_path / "r.html").write_text("previous")
    with pytest.raises(SpamnbError):
        evaluate(SAMPLE_MAIL_DIRECTORY, holdout=40, report=tmp_path / "r.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous"]
