"""Filling in the HTML templates. Everything is escaped, but for the figures."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from iliad_cls.common import atomic, output_registry
from iliad_cls.report.formatting import (
    format_branch_accuracies,
    format_confidence,
    format_macro_f1,
    format_percent,
)


@functools.cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "branches_alone": format_branch_accuracies,
        "macro_f1": format_macro_f1,
        "percent": format_percent,
        "confidence": format_confidence,
        "count": "{:,}".format,
    }
    return environment


def render_page(template: str, command: str, **values: Any) -> bytes:
    """Return `template` filled with `values`, with the signature of `command` and a checksum."""
    values["signature"] = output_registry.format_generator_tag(command)
    html = _get_environment().get_template(template).render(values)
    return output_registry.append_checksum(html.encode("utf-8", "backslashreplace"))


def write_page(path: Path, template: str, command: str, **values: Any) -> None:
    """Write a standalone page to `path`, replacing only an unmodified page of `command`."""
    with atomic.replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(render_page(template, command, **values))
        output_registry.check_page_path(path, command, inputs=[])
