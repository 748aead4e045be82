"""Arguments that several commands share."""

import argparse
from collections.abc import Sequence

OUTPUT_FORMATS = ("table", "jsonl", "csv")
RUN_HELP = "a run directory, or its model/ subdirectory"


def add_choice_option(parser: argparse.ArgumentParser, flag: str, choices: Sequence[str]) -> None:
    """Add the option `flag`, which defaults to the first of `choices`."""
    parser.add_argument(flag, choices=choices, default=choices[0], help=f"default: {choices[0]}")


def add_run_argument(parser: argparse.ArgumentParser) -> None:
    """Add the positional argument `run`, the path of a saved model."""
    parser.add_argument("run", metavar="RUN", help=RUN_HELP)


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    """Add `--encoding`, the text encoding of the input files."""
    parser.add_argument("--encoding", default="utf-8", help="of files without a byte-order mark")


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `overrides` and `--config-dir`, which select a corpus as they do for `train`."""
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="the corpus, as for train"
    )
    parser.add_argument("--config-dir", help="a directory of additional configs")
