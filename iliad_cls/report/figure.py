"""Matplotlib figures in one style, with users' names drawn as they are spelled."""

import contextlib
import functools
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from iliad_cls.common import runtime
from iliad_cls.common.errors import escape_control_characters, format_error, is_job_timeout

runtime.import_matplotlib()

import matplotlib.figure  # noqa: E402
from matplotlib import font_manager, ft2font  # noqa: E402
from matplotlib.text import Text  # noqa: E402

# Okabe and Ito's colours, which colour-blind readers tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX<>"
FONT_SIZE = 9
PNG_DPI = 200
_POINTS_PER_INCH = 72
_DEFAULT_FONT = "DejaVu Sans"
_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # A fixed position avoids measuring every label.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "iliad-cls",
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
}
_SAVE_OPTIONS: dict[str, Any] = {
    "svg": {"metadata": dict.fromkeys(["Date", "Creator", "Format", "Type"])},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}


@functools.cache
def _get_style() -> dict[Any, Any]:
    """Return Matplotlib's default rcParams, updated with `_STYLE`."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return defaults | _STYLE


@contextlib.contextmanager
def _apply_style(families: list[str]) -> Iterator[None]:
    """Temporarily set every rcParam, so that no user setting affects a figure."""
    style: dict[Any, Any] = _get_style() | {"font.family": families}
    # Matplotlib validates each value that is set, which for all of them takes milliseconds.
    changes: Any = {key: value for key, value in style.items() if matplotlib.rcParams[key] != value}
    with warnings.catch_warnings(action="ignore"), matplotlib.rc_context(changes):
        yield


@contextlib.contextmanager
def warn_on_failure(output_name: str, log_message: Callable[[str], None]) -> Iterator[None]:
    """Turn an error in writing `output_name`, which no result depends on, into a warning."""
    try:
        yield
    except Exception as error:
        if is_job_timeout(error):
            raise
        log_message(f"warning: could not write {output_name}: {format_error(error)}")


def _find_missing_glyphs(path: str, characters: frozenset[str]) -> frozenset[str]:
    """Return the `characters` for which the font at `path` has no glyph."""
    font = font_manager.get_font(path)
    return frozenset(
        character for character in characters if not font.get_char_index(ord(character))
    )


@functools.lru_cache(maxsize=16)
def _select_font_families(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return installed font families that cover `characters`, and the uncovered characters."""
    families = [_DEFAULT_FONT]
    with _apply_style(families):
        missing = _find_missing_glyphs(str(font_manager.findfont(_DEFAULT_FONT)), characters)
    # Matplotlib's font cache omits fonts installed after it was built.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(
        paths,
        key=lambda font_path: (
            "Sans" not in font_path,
            "Bold" in font_path,
            len(font_path),
            font_path,
        ),
    ):
        if not missing:
            break
        with contextlib.suppress(RuntimeError, OSError):
            still_missing = _find_missing_glyphs(path, missing)
            if still_missing != missing:
                font_manager.fontManager.addfont(path)
                families.append(ft2font.FT2Font(path).family_name)
                missing = still_missing
    return [*families, "sans-serif"], missing


def _get_non_ascii_characters(text: str) -> frozenset[str]:
    return frozenset(character for character in text if not character.isascii())


def has_glyphs(text: str) -> bool:
    """Return whether the installed fonts can draw every character of `text`."""
    return not _select_font_families(_get_non_ascii_characters(text))[1]


def format_label(text: str, max_length: int = 28) -> str:
    """Return `text` on one line, with its middle elided if it exceeds `max_length`."""
    text = escape_control_characters(" ".join(text.split())).encode(errors="replace").decode()
    return (
        text
        if len(text) <= max_length
        else f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"
    )


def estimate_text_width(text: str, size: float = FONT_SIZE) -> float:
    """Estimate the width of `text` in inches at `size` points; measuring needs a second draw."""
    return (
        sum(0.62 if character < "\u2e80" else 1.0 for character in text) * size / _POINTS_PER_INCH
    )


@contextlib.contextmanager
def _use_font_subset(drawing: matplotlib.figure.Figure) -> Iterator[None]:
    """Temporarily draw with a subset of the default font, if it covers every label of `drawing`."""
    from iliad_cls.report import font_subset  # Only PDF output needs fontTools.

    labels = drawing.findobj(Text)
    font_path = str(font_manager.findfont(_DEFAULT_FONT))
    fonts = [label.get_fontproperties() for label in labels]
    has_subset_characters = font_subset.CHARACTERS.issuperset(
        "".join(label.get_text() for label in labels)
    )
    has_one_font = all(font_manager.findfont(font) == font_path for font in set(fonts))
    if not (has_subset_characters and has_one_font):
        yield
        return
    for font in fonts:
        font.set_file(font_subset.create_font_subset(font_path))
    try:
        yield
    finally:
        for label in drawing.findobj(Text):  # Drawing may have added tick labels.
            label.get_fontproperties().set_file(None)


@dataclass
class Figure:
    """A Matplotlib figure with the font families that its labels need."""

    drawing: matplotlib.figure.Figure
    families: list[str]

    def apply_style(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which this figure's rcParams apply."""
        return _apply_style(self.families)

    def render_bytes(self, file_format: str, dpi: int = PNG_DPI) -> bytes:
        """Return the figure as `svg`, `pdf` or `png` file contents."""
        stream = io.BytesIO()
        with self.apply_style(), contextlib.ExitStack() as stack:
            if file_format == "pdf":
                stack.enter_context(_use_font_subset(self.drawing))
            self.drawing.savefig(stream, format=file_format, dpi=dpi, **_SAVE_OPTIONS[file_format])
        return stream.getvalue()

    @functools.cached_property
    def svg(self) -> str:
        """The `<svg>` element, for embedding in a page or saving as a file."""
        text = self.render_bytes("svg").decode()
        return text[text.index("<svg") :]

    @functools.cached_property
    def pdf(self) -> bytes:
        """The contents of a PDF file, with its fonts embedded."""
        return self.render_bytes("pdf")

    def rasterize_pdf(self, dpi: int) -> bytes:
        """Return `pdf` as a PNG file, in a tenth of the time that drawing it again would take."""
        import pypdfium2

        stream = io.BytesIO()
        with pypdfium2.PdfDocument(self.pdf) as document:
            image = document[0].render(scale=dpi / _POINTS_PER_INCH).to_pil()
            image.save(stream, "png", **_SAVE_OPTIONS["png"]["pil_kwargs"])
        return stream.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg


@contextlib.contextmanager
def create_figure(
    size: tuple[float, float], margins: tuple[float, float, float, float], text: str = ""
) -> Iterator[tuple[Figure, Any]]:
    """Yield a new figure and its axes, with the project's style applied.

    Args:
        size: Width and height of the axes, in inches.
        margins: Left, bottom, right and top margins, in inches.
        text: All label text, from which fonts are selected.
    """
    left, bottom, right, top = margins
    width = size[0] + left + right
    height = size[1] + bottom + top
    families = _select_font_families(_get_non_ascii_characters(text))[0]
    with _apply_style(families):
        figure = Figure(matplotlib.figure.Figure((width, height)), families)
        axes_rectangle = left / width, bottom / height, size[0] / width, size[1] / height
        yield figure, figure.drawing.add_axes(axes_rectangle)
