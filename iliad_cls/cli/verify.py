"""`verify`: test whether the author of known texts wrote a questioned text."""

import argparse
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iliad_cls.cli import arguments, normalization, output
from iliad_cls.common.checksums import hash_file
from iliad_cls.common.errors import UserError, format_truncated_list, print_message

if TYPE_CHECKING:
    from iliad_cls.stylometry.verification.known_author import VerificationCase
    from iliad_cls.stylometry.verification.verifier import Verifier

_MAX_CASES_PER_PAGE = 50  # Each case adds a figure and a table to the page.
_MAX_REPORTED_ERROR_COUNT = 3


def _describe_provenance(verifier: "Verifier", command_arguments: list[str]) -> dict[str, str]:
    """Return the reference corpus, command line and program version, by their page labels."""
    from iliad_cls.experiments import provenance

    reference = verifier.reference
    digest = hashlib.sha256("\0".join(work.text for work in reference.works).encode())
    author_names = ", ".join(reference.works_by_author)
    return {
        "Reference": f"{reference.name}: {len(reference.works):,} works, of which those by "
        f"{author_names} were compared",
        "Its text, SHA-256": digest.hexdigest(),
        "Normalization": verifier.normalizer.format_summary(),
        "Command": output.format_command_line(*command_arguments),
        "Program": provenance.get_program_version(),
    }


def _print_results(results: list[Any], output_format: str) -> None:
    """Print verification `results` as `table`, `jsonl` or `csv`."""
    if output_format == "jsonl":
        output.print_jsonl(results)
    elif output_format == "csv":
        output.print_csv(results)
    else:
        has_groups = any("group" in result for result in results)
        group_columns = ["group", "row_count"] if has_groups else []
        rows = [["source", *group_columns, "verdict", "log10 LR", ""]]
        for result in results:
            group_cells = [result[column] or "" for column in group_columns]
            ratio = f"{result['log10_lr']:+.2f}"
            notes = " ".join(result["notes"])
            rows.append([result["source"], *group_cells, result["verdict"], ratio, notes])
        output.print_table(rows)


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `verify` to `parser`."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="the questioned texts")
    parser.add_argument(
        "--known",
        nargs="+",
        action="extend",
        required=True,
        metavar="PATH",
        help="texts by that author: files, directories or tables",
    )
    parser.add_argument(
        "--reference",
        required=True,
        metavar="DIR",
        help="texts by other authors, in corpus layout",
    )
    parser.add_argument(
        "--group-by",
        metavar="COLUMN",
        help="judge together the rows of a questioned table that share a value",
    )
    normalization.add_normalization_options(parser)
    arguments.add_choice_option(parser, "--format", arguments.OUTPUT_FORMATS)
    parser.add_argument("--html", metavar="OUT", help="also write a page of evidence")
    arguments.add_encoding_option(parser)


def _write_page(
    page_path: Path,
    cases: list["VerificationCase"],
    paths_by_role: dict[str, list[Path]],
    provenance_fields: dict[str, str],
) -> None:
    from iliad_cls.stylometry.verification import page

    file_rows = [
        (role, path, hash_file(path))
        for role, paths in paths_by_role.items()
        for path in dict.fromkeys(paths)
    ]
    page_path.parent.mkdir(parents=True, exist_ok=True)
    page.write_verification_page(page_path, cases, file_rows, provenance_fields)
    print_message(f"Wrote {page_path}")


def run_verify(options: argparse.Namespace) -> None:
    """Test each questioned file against the known texts, and write `options.html` if set."""
    from iliad_cls.common import output_registry
    from iliad_cls.stylometry.verification.case_texts import CaseReader
    from iliad_cls.stylometry.verification.verifier import Verifier

    reader = CaseReader(options.encoding, print_message)
    questioned = reader.read_questioned([*map(Path, options.files)], options.group_by)
    if not questioned:
        raise UserError(f"{format_truncated_list(options.files)} holds no text to verify.")
    known_works = reader.read_known([*map(Path, options.known)])
    page_path = Path(options.html).expanduser() if options.html else None
    if page_path:
        input_paths = [path for paths in reader.paths.values() for path in paths]
        output_registry.check_page_path(page_path, "verify", input_paths)
        if len(questioned) > _MAX_CASES_PER_PAGE:
            raise UserError(
                f"A page has room for {_MAX_CASES_PER_PAGE} questioned texts, "
                f"but got {len(questioned):,}. Give fewer, use --group-by, or omit --html."
            )
    verifier = Verifier(
        options.reference,
        options.encoding,
        normalize=options.normalize,
        replacements=options.replacements,
    )
    for message in verifier.notes:
        print_message(message)
    cases = verifier.verify_cases(known_works, questioned, is_strict=True)
    errors = [case.error for case in cases if case.error]
    if len(errors) == len(cases):
        raise UserError("\n".join(errors[:_MAX_REPORTED_ERROR_COUNT]))
    _print_results([case.result for case in cases], options.format)
    if page_path:
        provenance_fields = _describe_provenance(verifier, options.command_arguments)
        _write_page(page_path, cases, reader.paths, provenance_fields)
