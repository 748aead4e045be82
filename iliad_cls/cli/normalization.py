"""The options `--normalize` and `--replacements`, which `verify` and `explore` share."""

import argparse


def add_normalization_options(parser: argparse.ArgumentParser) -> None:
    """Add the options whose values `data.normalization.load_normalizer` takes."""
    parser.add_argument(
        "--normalize",
        metavar="FOLDS",
        help="differences to ignore, separated by commas: u_v, i_j, diacritics, case, punctuation",
    )
    parser.add_argument(
        "--replacements", metavar="FILE", help="a two-column table of words and their replacements"
    )
