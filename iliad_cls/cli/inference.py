"""`predict` and `explain`: the commands that attribute texts with a saved model."""

import argparse
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import iliad_cls
from iliad_cls.cli import arguments, output
from iliad_cls.common.checksums import hash_file
from iliad_cls.common.errors import UserError, print_message
from iliad_cls.report.formatting import format_confidence

if TYPE_CHECKING:  # It imports NumPy, which `--help` does not wait for.
    from iliad_cls.model.classifier import Classifier

_EXCERPT_CHARACTERS = 70  # Keeps a table row within a typical terminal width.
_NO_EVIDENCE_LABEL = "(no evidence)"
_LEVELS = ("document", "section", "segment", "passage", "line")


def _format_location(result: Mapping[str, Any]) -> str:
    """Return the source of `result`, and the group, row, section or lines within it."""
    parts = [result["source"]]
    if result.get("group") is not None:
        parts.append(f"group {result['group']}")
    if "row" in result:
        parts.append(f"row {result['row']}")
    elif "line" in result:
        parts[0] += f":{result['line']}"
    elif "row_count" in result:
        parts.append("1 row" if result["row_count"] == 1 else f"{result['row_count']:,} rows")
    if result.get("section"):
        parts.append(f"{'from section' if 'segment' in result else 'section'} {result['section']}")
    elif "first_line" in result:
        parts.append(f"lines {result['first_line']}-{result['last_line']}")
    return ", ".join(parts)


def _format_result_row(result: Mapping[str, Any]) -> list[str]:
    """Return the table cells of one prediction: its location, then its author or verdict."""
    location_cells = [_format_location(result)]
    if "opening" in result:
        location_cells.append(result["opening"])
    author = result["author"]
    has_no_evidence = result["no_evidence"]
    if "verdict" not in result:
        author_cell = f"{author} {format_confidence(result['probabilities'][author])}"
        excerpt = result["text"][:_EXCERPT_CHARACTERS]
        return [*location_cells, _NO_EVIDENCE_LABEL if has_no_evidence else author_cell, excerpt]
    prediction_cell = f"{author} {format_confidence(result['confidence'])}"
    stranger_cell = format_confidence(result["stranger"])
    if result["verdict"] == "unknown":
        prediction_cell = "none of these"
    elif result["verdict"] == "mixed":
        prediction_cell = stranger_cell = "-"
    elif has_no_evidence:
        prediction_cell = _NO_EVIDENCE_LABEL
    return [*location_cells, result["verdict"], prediction_cell, stranger_cell, result["reason"]]


def _iterate_table_rows(results: Iterable[Mapping[str, Any]], per: str) -> Iterator[list[str]]:
    """Yield a header for the unit `per` and one row per result; nothing if there are none."""
    rows = map(_format_result_row, results)
    columns = ["verdict", "confidence", "stranger", "reason"]
    if per == "line":
        columns = ["author", "text"]
    elif per in ("section", "segment"):
        columns.insert(0, "opening")
    for first_row in rows:
        yield ["source", *columns]
        yield from itertools.chain([first_row], rows)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `predict` and `explain` both have to `parser`."""
    parser.add_argument(
        "--section-level",
        type=int,
        default=1,
        metavar="N",
        help="depth of sections: 1 for acts or chapters, 2 for scenes; default: 1",
    )
    parser.add_argument("--text-column", help="of a table; default: text")
    parser.add_argument(
        "--group-by", metavar="COLUMN", help="judge together the rows that share a value"
    )
    parser.add_argument(
        "--stranger-prior",
        type=float,
        default=0.3,
        metavar="P",
        help="prior probability of an unknown author; default: 0.3",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.9,
        metavar="P",
        help="probability that a verdict of attributed or unknown needs; default: 0.9",
    )
    arguments.add_encoding_option(parser)


def add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `predict` to `parser`."""
    arguments.add_run_argument(parser)
    parser.add_argument("inputs", nargs="*", metavar="FILE|DIR|-", help="text files or tables")
    parser.add_argument("--text", action="append", default=[], help="a text; may be repeated")
    arguments.add_choice_option(parser, "--per", _LEVELS)
    arguments.add_choice_option(parser, "--format", arguments.OUTPUT_FORMATS)
    _add_shared_options(parser)


def run_predict(options: argparse.Namespace) -> None:
    """Stream predictions for the inputs, then raise the errors of any unreadable files."""
    from iliad_cls.data import inputs
    from iliad_cls.inference import predict

    prediction_options = predict.PredictionOptions(
        per=options.per,
        stranger_prior=options.stranger_prior,
        threshold=options.threshold,
        section_level=options.section_level,
        group_by=options.group_by,
    )
    input_names = options.inputs
    if not (input_names or options.text):
        if sys.stdin.isatty():
            raise UserError(
                "There is nothing to attribute. Give files, - for standard input, or --text."
            )
        input_names = ["-"]
    reader = inputs.DocumentReader(options.encoding, options.text_column, print_message)
    paths = reader.expand_paths(input_names)
    model = iliad_cls.load(options.run)
    reader.legacy_rules = predict.has_legacy_rules(model)
    reader.mail_as_rows = options.group_by is not None
    documents = reader.read_documents(paths, options.text)
    results = predict.predict_documents(model, documents, prediction_options)
    if options.format == "jsonl":
        output.print_jsonl(results)
    elif options.format == "csv":
        # These columns are in some results only, so the first may lack them.
        columns = ["row"]
        if not options.group_by:
            input_columns = [f"input.{name}" for name in reader.collect_column_names(paths)]
            columns = ["row", *input_columns] if input_columns else []
        if options.per in ("document", "section") and model.open_set:
            columns += [f"shares.{author}" for author in model.authors]
        output.print_csv(results, columns)
    else:
        output.print_table(_iterate_table_rows(results, options.per))
    reader.raise_errors()


def add_explain_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `explain` to `parser`."""
    arguments.add_run_argument(parser)
    parser.add_argument("file", metavar="FILE", help="a text file or a table")
    parser.add_argument("--html", required=True, metavar="OUT")
    parser.add_argument(
        "--out", metavar="DIR", help="also write the chart's data, and the chart for print"
    )
    parser.add_argument(
        "--window", type=int, metavar="N", help="words in the chart's window; default: 100 to 2000"
    )
    parser.add_argument(
        "--step", type=int, metavar="N", help="words that it moves by; default: a quarter of it"
    )
    _add_shared_options(parser)


def _collect_provenance(run: str, model: "Classifier", source_path: Path) -> dict[str, str]:
    """Return the file hashes and program versions of an explanation, by their page labels."""
    from iliad_cls.experiments import provenance
    from iliad_cls.model.serialization import manifest

    manifest_path = manifest.find_model_directory(run) / manifest.MANIFEST_FILE_NAME
    # Format 1 does not store the program version.
    trainer_version = model.training_metadata.get("version", "1")
    return {
        "Questioned file, SHA-256": hash_file(source_path),
        "model.json, SHA-256": hash_file(manifest_path),
        "Trained by": f"iliad-cls {trainer_version}",
        "Explained by": provenance.get_program_version(),
    }


def run_explain(options: argparse.Namespace) -> None:
    """Write the explanation page of `options.file` to `options.html` and print the verdict."""
    from iliad_cls.common import output_registry
    from iliad_cls.data import inputs
    from iliad_cls.inference import explain, predict

    explanation_options = explain.ExplanationOptions(
        stranger_prior=options.stranger_prior,
        threshold=options.threshold,
        section_level=options.section_level,
        group_by=options.group_by,
        window=options.window,
        step=options.step,
    )
    page_path = Path(options.html).expanduser()
    source_path = inputs.require_path(options.file)
    output_registry.check_page_path(page_path, "explain", [source_path])
    if source_path.is_dir():
        raise UserError(f"{source_path} is a directory. Explain one file at a time.")
    model = iliad_cls.load(options.run)
    reader = inputs.DocumentReader(options.encoding, options.text_column, print_message)
    reader.legacy_rules = predict.has_legacy_rules(model)
    reader.mail_as_rows = options.group_by is not None
    documents = reader.read_documents([source_path], [])
    explanations = explain.explain_documents(model, documents, explanation_options)
    reader.raise_errors()
    if not explanations:
        raise UserError(f"{source_path} holds no text to explain. Check the file.")

    from iliad_cls.cli import explanation_page, rolling_chart

    figures = [
        rolling_chart.plot_rolling_attribution(explanation, model.authors)
        for explanation in explanations
    ]
    if options.out:
        chart_directory = Path(options.out).expanduser()
        rolling_chart.write_chart_files(chart_directory, explanations, figures, model.authors)
        print_message(f"Wrote the chart and its data to {chart_directory}")
    page_path.parent.mkdir(parents=True, exist_ok=True)
    explanation_page.write_explanation_page(
        page_path,
        source_name=source_path.name,
        explanations=explanations,
        figures=figures,
        options=explanation_options,
        model=model,
        provenance=_collect_provenance(options.run, model, source_path),
    )
    results = [explanation.result for explanation in explanations]
    output.print_table(_iterate_table_rows(results, "document"))
    print_message(f"Wrote {page_path}")
