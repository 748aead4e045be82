"""PDF and PNG output of figures."""

import pypdfium2
import pytest

from iliad_cls.report import charts


@pytest.mark.parametrize("label", ["cowper", "Ὅμηρος"])
def test_pdf_embeds_a_truetype_font_with_every_label(label):
    figure = charts.plot_bars("Effects", {label: -1.5}, "points")
    expected_svg = figure.render_bytes("svg")
    assert b"/FontFile2" in figure.pdf and b"/Type3" not in figure.pdf
    text = pypdfium2.PdfDocument(figure.pdf)[0].get_textpage().get_text_range()
    for phrase in ("Effects", label, "points", "\N{MINUS SIGN}1"):
        assert phrase in text
    assert figure.render_bytes("svg") == expected_svg
    assert figure.rasterize_pdf(72).startswith(b"\x89PNG")
