"""The open-set model's part in a run: its trials, its calibration and its stated error rates."""

from iliad_cls.config.schema import Config
from iliad_cls.data.loading import Dataset
from iliad_cls.model.metadata import TrainingMetadata
from iliad_cls.model.open_set.model import OpenSetModel
from iliad_cls.trainer.open_set.trials import run_open_set_trials
from iliad_cls.trainer.open_set.verdicts import TrialVerdicts
from iliad_cls.trainer.validation import ValidationResult


class OpenSetTrainer:
    """Runs the open-set trials on `data`, and builds the model after cross-validation.

    Attributes:
        trials: None if the authors have too little text. The trials of a sweep share them.
        ensemble_weight: The ensemble's part in `probabilities`, against the scorer's.
    """

    def __init__(self, config: Config, data: Dataset) -> None:
        self._data = data
        self.trials = data.cache.get_or_compute(
            "open set trials", lambda: run_open_set_trials(data, config.data.passage_tokens)
        )
        self.ensemble_weight = 1.0
        if self.trials and self.trials.is_exhaustive and config.model.style:
            self.ensemble_weight = config.model.style.compute_ensemble_weight(data.corpus_size)

    def build_model(
        self, validation: ValidationResult, metadata: TrainingMetadata
    ) -> tuple[OpenSetModel | None, TrainingMetadata]:
        """Return the calibrated model, if any, and a copy of `metadata` with its error rates."""
        trials = self.trials
        metadata = metadata.copy()
        if not (trials and validation.trial_scores):
            return None, metadata
        verdicts = TrialVerdicts(
            trials,
            self._data.split.corpus,
            text_scores=validation.trial_scores,
            ensemble=validation.calibration.passage,
        )
        calibration = verdicts.fit_calibration(self.ensemble_weight)
        # The trials' verdicts may rest on an orthography, and would vouch for those withheld.
        if not self._data.edition.withholding_reasons:
            metadata["error_rates"] = verdicts.compute_error_rates(calibration)
            metadata["held_out_works"] = verdicts.list_work_trials(calibration)
        model = OpenSetModel(trials.common_word_hashes, trials.profiles, trials.scorer, calibration)
        return model, metadata
