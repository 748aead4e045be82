"""`evaluate`: score a saved model on a labeled corpus."""

import argparse
from pathlib import Path

import iliad_cls
from iliad_cls.cli import arguments, output
from iliad_cls.common.errors import print_message


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `evaluate` to `parser`."""
    arguments.add_run_argument(parser)
    arguments.add_choice_option(parser, "--format", ("table", "jsonl"))
    parser.add_argument(
        "--out", metavar="DIR", help="also write the predictions and the confusion matrix"
    )
    arguments.add_corpus_arguments(parser)


def run_evaluate(options: argparse.Namespace) -> None:
    """Print the scores of the model in `options.run` on a labeled corpus."""
    from iliad_cls.data.corpus import sources
    from iliad_cls.inference import evaluate, predict
    from iliad_cls.report import evaluation_files

    config = iliad_cls.configure(options.overrides, options.config_dir).data
    output_directory = Path(options.out).expanduser() if options.out else None
    if output_directory:
        evaluation_files.check_output_directory(output_directory)
    model = iliad_cls.load(options.run)
    corpus = sources.read_evaluation_corpus(config, legacy_rules=predict.has_legacy_rules(model))
    for note in corpus.notes:
        print_message(note)
    scores, scored_examples = evaluate.evaluate_model(model, model.predict, corpus)
    for warning in scores["warnings"]:
        print_message(f"warning: {warning}")
    if output_directory:
        evaluation_files.write_evaluation(output_directory, scores, scored_examples, print_message)
        print_message(f"Wrote the predictions and the confusion matrix to {output_directory}")
    if options.format == "jsonl":
        output.print_jsonl([scores])
        return
    output.print_author_scores(scores)
    output.print_line(f"\n{output.format_score_line('Overall', scores)}")
    if "documents" in scores:
        output.print_line(
            "Whole documents: {correct:,} of {n:,} correct".format(**scores["documents"])
        )
