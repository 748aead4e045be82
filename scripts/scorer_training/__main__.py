"""Train the open-set scorer: `scripts/train-scorer [--without GROUP]...`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from iliad_cls.model.open_set.scorer import WEIGHTS_PATH, Scorer, load_scorer
from scorer_training import calibration
from scorer_training.corpora import LANGUAGE_GROUPS, get_held_out_weights_path
from scorer_training.dataset import EpisodeGroup, draw_groups
from scorer_training.evaluation import evaluate_scorer


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/train-scorer", description=__doc__)
    parser.add_argument(
        "--corpora",
        type=Path,
        default=Path(os.environ.get("ILIAD_CLS_DATA", ".")).resolve().parent,
        help="the directory with collections/ and the rest; default: the parent of ILIAD_CLS_DATA",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("outputs/scorer"),
        help="for the episodes, which a later call reuses, and the TensorBoard logs",
    )
    parser.add_argument("--pools", type=int, default=150, help="of about 80 episodes each")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument(
        "--without",
        nargs="*",
        choices=["nothing", *LANGUAGE_GROUPS],
        default=["nothing", *LANGUAGE_GROUPS],
        help="the languages to hold out, in turn; `nothing` gives the weights that ship, and an "
        "empty list only calibrates the existing ones",
    )
    return parser.parse_args()


def _save_scorer(scorer: Scorer, path: Path) -> None:
    """Write the kernels in half precision, which halves the file and changes no verdict."""
    arrays = {
        name: array.astype(np.float16 if name.endswith("kernel") else np.float32)
        for name, array in scorer.weights.items()
    }
    path.parent.mkdir(exist_ok=True)
    np.savez(path, **arrays)
    print(f"Wrote {path}")


def _log_held_out_figures(scorer: Scorer, groups: Sequence[EpisodeGroup], directory: Path) -> None:
    import tensorflow as tf

    episodes = [episode for group in groups for episode in group.episodes]
    with tf.summary.create_file_writer(str(directory)).as_default(step=0):
        for situation, figures in evaluate_scorer(scorer, episodes).items():
            print(f"{situation:28}", *(f"{name} {value:.3f} " for name, value in figures.items()))
            for name, value in figures.items():
                tf.summary.scalar(f"{name}/{situation}", value)


def _get_weights_path(group_name: str) -> Path:
    return get_held_out_weights_path(group_name) if group_name in LANGUAGE_GROUPS else WEIGHTS_PATH


def _select_held_out_groups(groups: Sequence[EpisodeGroup], group_name: str) -> list[EpisodeGroup]:
    """Return the `groups` of real texts that the scorer without `group_name` has not seen."""
    languages = set(LANGUAGE_GROUPS[group_name])
    return [
        group
        for group in groups
        if group.languages <= languages and not group.collection_name.startswith("simulated")
    ]


def _train_scorers(groups: Sequence[EpisodeGroup], options: argparse.Namespace) -> None:
    """Train and save a scorer for each of `options.without`."""
    for group_name in options.without:
        # TensorFlow is imported only now, since its threads must not be forked.
        from scorer_training.network import train_scorer

        languages = set(LANGUAGE_GROUPS.get(group_name, ()))
        log_directory = options.out / f"without_{group_name}"
        episodes = [
            episode
            for group in groups
            if not group.languages & languages
            for episode in group.list_training_episodes()
        ]
        scorer = train_scorer(episodes, options.epochs, log_directory)
        _save_scorer(scorer, _get_weights_path(group_name))
        if languages:
            held_out = _select_held_out_groups(groups, group_name)
            _log_held_out_figures(scorer, held_out, log_directory / "held_out")


def _calibrate_scorers(groups: Sequence[EpisodeGroup]) -> None:
    """Fit each saved scorer's `isolation_slope`, on the other scorers' held-out predictions."""
    scored_by_group = {}
    for group_name in LANGUAGE_GROUPS:
        episodes = [
            episode
            for group in _select_held_out_groups(groups, group_name)
            for episode in group.list_training_episodes()
        ]
        scorer = load_scorer(_get_weights_path(group_name))
        scored_by_group[group_name] = calibration.score_episodes(scorer, episodes)
    for group_name in ("nothing", *LANGUAGE_GROUPS):
        scored_episodes = [
            scored
            for name, group_episodes in scored_by_group.items()
            if name != group_name
            for scored in group_episodes
        ]
        slope = calibration.fit_isolation_slope(scored_episodes)
        print(f"Without {group_name}: isolation_slope={slope}")
        path = _get_weights_path(group_name)
        weights = {**load_scorer(path).weights, "isolation_slope": np.array(slope)}
        _save_scorer(Scorer(weights), path)


def main() -> None:
    options = _parse_arguments()
    groups = list(draw_groups(options.corpora, options.out / "episodes", options.pools))
    _train_scorers(groups, options)
    _calibrate_scorers(groups)


if __name__ == "__main__":
    main()
