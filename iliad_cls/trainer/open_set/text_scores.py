"""The ensemble's held-out scores for the texts of the open-set trials."""

import functools

import numpy as np

from iliad_cls.data.corpus.splitting import Split
from iliad_cls.data.text.characters import CURRENT_RULES
from iliad_cls.model import running_text
from iliad_cls.model.ensemble import BranchEnsemble, ViewScores, run_batched
from iliad_cls.trainer.held_out import HeldOutScores
from iliad_cls.trainer.open_set.trials import OpenSetTrials


class TrialTextScorer:
    """Scores each text with the branches of the fold that holds it out, as `predict` would."""

    def __init__(self, trials: OpenSetTrials, split: Split, window_word_count: int) -> None:
        self._trials = trials
        self._window_word_count = window_word_count
        self._logits: dict[int, np.ndarray] = {}
        example_texts = split.corpus.texts[trials.first_examples]
        self._is_example = example_texts == np.array(trials.texts, object)
        self._is_example &= split.corpus.has_passages

    def score_fold(self, ensemble: BranchEnsemble, examples: HeldOutScores) -> None:
        """Score the texts in one fold, whose `examples` `ensemble` has scored already."""
        trials = self._trials
        is_in_fold = np.isin(trials.first_examples, examples.example_indices)
        rows = np.flatnonzero(is_in_fold & self._is_example)
        positions = np.searchsorted(examples.example_indices, trials.first_examples[rows])
        self._logits.update(zip(rows.tolist(), examples.scores.logits[positions], strict=True))

        rows = np.flatnonzero(is_in_fold & ~self._is_example)
        if len(rows):
            score_batch = functools.partial(
                running_text.score_in_windows,
                ensemble,
                window_word_count=self._window_word_count,
                rules=CURRENT_RULES,
            )
            logits, _ = run_batched(score_batch, [trials.texts[row] for row in rows])
            self._logits.update(zip(rows.tolist(), logits, strict=True))

    def get_scores(self) -> ViewScores:
        """Return the scores of all the texts, once every fold has been scored."""
        logits = np.array([self._logits[row] for row in range(len(self._trials.texts))])
        return ViewScores(logits, self._trials.token_counts)
