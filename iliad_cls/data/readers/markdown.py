"""Reader for Markdown, which is rendered to HTML first."""

import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from iliad_cls.data.readers import html, markup, omissions, plain_text
from iliad_cls.data.readers.messages import MessageHandler
from iliad_cls.data.readers.paragraphs import ParagraphBuilder

# YAML front matter is a mapping that starts directly below the rule. Other text there is prose.
_YAML_KEY = r"[\w.-]+(?: [\w.-]+)?:(?:[ \t].*)?\n"
_YAML_FRONT_MATTER = re.compile(
    rf"---[ \t]*\n(?:#.*\n)*{_YAML_KEY}(?:{_YAML_KEY}|[ \t#].*\n|- .*\n|\n)*+"
    r"(?:---|\.\.\.)[ \t]*(?:\n|\Z)"
)
_TOML_FRONT_MATTER = re.compile(r"\+\+\+\n[\w.-]+ *=.*\n(?:.*\n)*?\+\+\+(?:\n|\Z)")
# These would turn all following markup into their content. GitHub shows them as text too.
_RAW_TEXT_TAG = re.compile(r"<(?=/?(?:title|textarea|xmp|plaintext)[\s/>])", re.I)
_OMITTED_TAG = re.compile(rf"<(/?)({'|'.join(html.OMITTED_TAGS)})(?=[\s/>])", re.I)
_UNTERMINATED_TAG = re.compile(r"<(?!!--)(?=[^<>]*+(?:<|\Z))")
_MAX_NESTING = 100  # The parser drops whatever is nested deeper, such as a long thread of quotes.


def _escape_unclosed_markup(page: str) -> str:
    """Escape the tags, comments and omitted elements that never end, and would hide the rest."""
    page = _RAW_TEXT_TAG.sub("&lt;", _UNTERMINATED_TAG.sub("&lt;", page))
    last_end_offsets = {
        match[2].lower(): match.start() for match in _OMITTED_TAG.finditer(page) if match[1]
    }

    def escape_if_unclosed(match: re.Match[str]) -> str:
        is_closed = match.start() <= last_end_offsets.get(match[2].lower(), -1)
        return match[0] if is_closed else f"&lt;{match[2]}"

    page = _OMITTED_TAG.sub(escape_if_unclosed, page)
    before, separator, after = page.rpartition("-->")
    return before + separator + after.replace("<!--", "&lt;!--")


def _is_code_block(token: Token) -> bool:
    """Return whether a fence is code. Prose uses a bare `~~~` as a scene break."""
    if token.info.strip():
        return True
    first_line, end_line = token.map or (0, 0)
    is_closed = token.content.count("\n") == end_line - first_line - 2
    return is_closed and token.markup.startswith("`")


def read_lines(path: Path, encoding: str, report_message: MessageHandler) -> Iterator[str]:
    """Yield the lines of the rendered document, without front matter, code blocks or notes."""
    builder = ParagraphBuilder(path)
    source = "".join(plain_text.read_lines(path, encoding, report_message))
    front_matter = _YAML_FRONT_MATTER.match(source) or _TOML_FRONT_MATTER.match(source)
    if front_matter:
        builder.log.add_omitted_text(omissions.METADATA, front_matter[0].strip("-+.\n"))
        source = source[front_matter.end() :]

    parser = MarkdownIt("commonmark", {"breaks": True, "maxNesting": _MAX_NESTING})
    parser.enable(["table", "strikethrough"]).use(footnote_plugin)
    environment: dict[str, object] = {}
    tokens = []
    for token in parser.parse(source, environment):
        if token.type == "fence" and _is_code_block(token):
            builder.log.add_omitted_text(omissions.CODE, token.content)
        else:
            tokens.append(token)
    page = _escape_unclosed_markup(parser.renderer.render(tokens, parser.options, environment))
    yield from markup.extract_html_lines([page], html.HtmlExtractor(builder))
    builder.log.report_counts(path, report_message)
