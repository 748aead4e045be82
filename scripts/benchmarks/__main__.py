"""The command line of scripts/benchmark."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import (
    corpora,
    documents,
    editions,
    episodes,
    iliad,
    mail,
    segment_constants,
    segments,
    stylometry,
    sweeps,
    verification_cases,
    width,
)
from benchmarks.measure import REPOSITORY_ROOT, BenchmarkContext

# Suites by command-line name. The first line of each docstring is its help text.
ILIAD_SUITES = {
    "peers": iliad.benchmark_peers,
    "presets": iliad.benchmark_presets,
    "best": iliad.benchmark_best_preset,
    "predict": iliad.benchmark_prediction,
    "solver": iliad.benchmark_solver,
    "ablations": iliad.benchmark_ablations,
    "transformers": iliad.benchmark_transformers,
    "vectors": width.benchmark_word_vectors,
    "mail": mail.benchmark_mail,
    "grid": sweeps.benchmark_grid,
    "search": sweeps.benchmark_search,
}
CORPORA_SUITES = {
    "last_tenth": iliad.benchmark_last_tenth,
    "best_last_tenth": iliad.benchmark_best_on_last_tenth,
    "corpora": corpora.benchmark_corpora,
    "novels": corpora.benchmark_novels,
    "all_novels": corpora.benchmark_all_novels,
    "scaling": corpora.benchmark_corpus_scaling,
    "rare_author": iliad.benchmark_rare_author,
    "episodes": episodes.benchmark_episodes,
    "pan19": documents.benchmark_pan19,
    "pan19_time": documents.benchmark_pan19_time,
    "strangers": documents.benchmark_strangers,
    "collaborations": segments.benchmark_collaborations,
    "held_out_plays": segments.benchmark_held_out_plays,
    "splices": segments.benchmark_splices,
    "segment_constants": segment_constants.choose_segment_constants,
    "message_groups": segments.benchmark_message_groups,
    "federalist": documents.benchmark_federalist,
    "homer": documents.benchmark_homer,
    "verify": stylometry.benchmark_verify,
    "verify_messages": verification_cases.benchmark_verify_messages,
    "verify_mismatch": verification_cases.benchmark_verify_mismatch,
    "check": editions.benchmark_check_warnings,
    "typing": editions.benchmark_typing_habits,
    "lambdag": stylometry.benchmark_lambdag,
    "explore": stylometry.benchmark_explore,
    "start_up": width.benchmark_startup,
    "width": width.benchmark_input_scaling,
}
SUITES = ILIAD_SUITES | CORPORA_SUITES


def parse_arguments():
    """Return the options, or exit if a suite is unknown or its corpora are missing."""
    suite_help = [f"  {name:16} {suite.__doc__.splitlines()[0]}" for name, suite in SUITES.items()]
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        epilog="\n".join(suite_help),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", default=["peers"], help="default: peers"
    )
    parser.add_argument(
        "--corpora",
        type=Path,
        default=Path(os.environ.get("ILIAD_CLS_DATA", ".")).resolve().parent,
        help="the directory of british-novels/ and the others; default: $ILIAD_CLS_DATA/..",
    )
    options = parser.parse_args()
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"unknown suite {name!r}: expected one of {', '.join(SUITES)}")
        if name in CORPORA_SUITES and not (options.corpora / "british-novels").is_dir():
            parser.error(f"suite {name} requires --corpora; see docs/benchmarks.md for its layout")
    return options


def main():
    """Run the requested suites in one temporary directory."""
    options = parse_arguments()
    output_directory = REPOSITORY_ROOT / "outputs/benchmark"
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        context = BenchmarkContext(Path(temporary_directory), options.corpora, output_directory)
        for name in options.suites:
            SUITES[name](context)


if __name__ == "__main__":
    main()
