"""`check`: describe a corpus and its problems, without training."""

import argparse
from typing import TYPE_CHECKING

import iliad_cls
from iliad_cls.cli import arguments, output
from iliad_cls.common.errors import UserError, print_message

if TYPE_CHECKING:
    from iliad_cls.config.settings.data import DataConfig
    from iliad_cls.data.corpus.examples import Corpus


def read_corpus_with_notes(config: "DataConfig", path: str | None = None) -> "Corpus":
    """Read the corpus of `config`, or the one at `path`, and print the reader's notes."""
    from iliad_cls.data.corpus import sources

    corpus = sources.read_corpus(config, path)
    for message in corpus.notes:
        print_message(message)
    return corpus


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `check` to `parser`."""
    arguments.add_corpus_arguments(parser)


def run_check(options: argparse.Namespace) -> None:
    """Print the corpus's sizes and graded findings. Raise `UserError` if a check fails."""
    from iliad_cls.data.corpus import checks, sources
    from iliad_cls.data.preparation import PreparedCorpus

    config = iliad_cls.configure(options.overrides, options.config_dir).data
    prepared = PreparedCorpus(sources.read_corpus(config), config)
    corpus = prepared.corpus
    for message in corpus.notes:
        print_message(message)
    if config.test_path:
        test_corpus = read_corpus_with_notes(config, config.test_path)
        print_message(f"The test set has {len(test_corpus.examples):,} examples.")
    size_rows = [
        [author, *map("{:,}".format, counts)]
        for author, *counts in checks.compute_author_sizes(corpus)
    ]
    size_table = [["author", "works", "examples", "characters"], *size_rows]
    if not corpus.has_works:
        size_table = [[author, *counts] for author, _, *counts in size_table]
    output.print_table(size_table)
    output.print_line()
    findings = prepared.findings
    output.print_table([checks.Finding._fields, *findings])
    worst_grade = max((finding.grade for finding in findings), key=["pass", "warn", "fail"].index)
    output.print_line(f"\nOverall: {worst_grade}")
    if worst_grade == "fail":
        raise UserError(f"This corpus cannot be learned from. {findings[0].message}")
