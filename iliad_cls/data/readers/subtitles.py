"""Reader for subtitles: SubRip, WebVTT, SubViewer and SubStation Alpha."""

import html
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from iliad_cls.data.readers import omissions, plain_text
from iliad_cls.data.readers.messages import MessageHandler

_TIME = r"(?:\d+:)?\d+:\d+(?:[.,:]\d+)?"
_TIMING_LINE = re.compile(rf"\s*{_TIME}\s*-{{1,2}}>\s*{_TIME}|{_TIME},{_TIME}\s*$")
_WEBVTT_BLOCK = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_STYLE_TAG = re.compile(
    r"<rt>[^<]*</rt>|</?(?:[biusc]|v|font|lang|ruby|span)(?:[ .][^<>]*)?>|<\d[\d:.]+>|\{\\[^{}]*\}",
    re.I,
)
_INLINE_TIMESTAMP = re.compile(r"<\d[\d:.]+>")
_SSA_OVERRIDE = re.compile(r"\{[^{}]*\}")
_SSA_DRAWING = re.compile(r"\{[^{}]*\\p[1-9]")
_SSA_DEFAULT_FIELD_COUNT = 10


def _read_ssa_lines(lines: Iterable[str], log: omissions.OmissionLog) -> Iterator[str]:
    """Yield the text of each Dialogue event, which is its last field."""
    field_count = _SSA_DEFAULT_FIELD_COUNT
    for line in lines:
        key, _, value = line.partition(":")
        if key == "Format" and value.rstrip().endswith("Text"):
            field_count = value.count(",") + 1
        if key != "Dialogue" or _SSA_DRAWING.search(value):
            log.add_omitted_text(omissions.TIMINGS, line)
            continue
        text = _SSA_OVERRIDE.sub("", value.split(",", field_count - 1)[-1])
        yield from re.split(r"\\[Nn]", text.replace("\\h", " "))


def _read_cue_lines(
    lines: Iterable[str], is_webvtt: bool, log: omissions.OmissionLog
) -> Iterator[str]:
    """Yield the text lines of SubRip, WebVTT or SubViewer cues."""
    is_in_metadata = False
    follows_blank_line = True
    is_rolling = False  # Automatic captions time each word, and repeat the line in the next cue.
    previous_text = ""
    for line, next_line in itertools.pairwise(itertools.chain(lines, [""])):
        is_timing = bool(_TIMING_LINE.match(line))
        if is_timing or not line.strip():
            is_in_metadata = False
        elif is_webvtt and follows_blank_line and _WEBVTT_BLOCK.match(line):
            is_in_metadata = True
        may_be_identifier = line.strip().isdecimal() or (is_webvtt and follows_blank_line)
        follows_blank_line = not line.strip()
        if is_timing or is_in_metadata or (may_be_identifier and _TIMING_LINE.match(next_line)):
            log.add_omitted_text(omissions.TIMINGS, line)
            continue
        is_rolling = is_rolling or bool(_INLINE_TIMESTAMP.search(line))
        text = html.unescape(_STYLE_TAG.sub("", line)).strip()
        if is_rolling and text == previous_text:
            log.add_omitted_text("repeated captions", text)
        elif text:
            previous_text = text
            yield text


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the lines of spoken text."""
    log = omissions.OmissionLog()
    lines = itertools.dropwhile(str.isspace, plain_text.read_lines(path, encoding, report_message))
    first_line = next(lines, "").lstrip("\ufeff")
    all_lines = itertools.chain([first_line], lines)
    if first_line.lower().startswith("[script info]") or path.suffix.lower() in (".ass", ".ssa"):
        texts = _read_ssa_lines(all_lines, log)
    else:
        texts = _read_cue_lines(all_lines, first_line.startswith("WEBVTT"), log)
    for text in texts:
        if text.strip():
            log.read_word_count += omissions.count_words(text)
            yield text.strip() + "\n"
    log.report_counts(path, report_message)
