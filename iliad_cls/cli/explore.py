"""`explore`: cluster and plot a corpus by its most frequent words."""

import argparse

from iliad_cls.cli import arguments, normalization, output
from iliad_cls.common.errors import print_message


def add_explore_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `explore` to `parser`."""
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files, directories or a table")
    parser.add_argument("--out", required=True, metavar="DIR")
    arguments.add_choice_option(parser, "--features", ("words", "characters"))
    parser.add_argument(
        "--ngram", type=int, metavar="N", help="n-gram length; default: 1 word, or 3 characters"
    )
    parser.add_argument(
        "--words", type=int, metavar="N", help="number of features; default: 500, or the whole list"
    )
    parser.add_argument("--word-list", metavar="FILE", help="the features to use, one on each line")
    parser.add_argument("--exclude", metavar="FILE", help="words to leave out")
    parser.add_argument(
        "--no-names", action="store_true", help="leave out words capitalized in mid-sentence"
    )
    arguments.add_choice_option(parser, "--distance", ("cosine", "burrows", "eder"))
    parser.add_argument(
        "--culling",
        type=float,
        default=0,
        metavar="P",
        help="keep only features that occur in P%% of the texts",
    )
    parser.add_argument(
        "--sample", type=int, metavar="N", help="split the texts into samples of N words"
    )
    normalization.add_normalization_options(parser)
    arguments.add_encoding_option(parser)


def run_explore(options: argparse.Namespace) -> None:
    """Explore the texts in `options.paths` and save the results in `options.out`."""
    import iliad_cls
    from iliad_cls.stylometry.exploration.options import ExplorationOptions

    settings = {name: getattr(options, name) for name in ExplorationOptions._fields}
    exploration = iliad_cls.explore(options.paths, **settings)
    for message in exploration.notes:
        print_message(message)
    output.print_line(
        str(exploration.save(options.out, output.format_command_line(*options.command_arguments)))
    )
