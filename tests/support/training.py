"""Training small models, and reading their predictions."""

import iliad_cls

SMALL_LSTM_OVERRIDES = [
    "model.lstm.embedding_size=16",
    "model.lstm.units=16",
    "trainer.epochs=3",
    "trainer.batch_size=32",
]
FAST_NGRAM_OVERRIDES = ["model=ngram", "model.ngram.iterations=8", "data.folds=1"]


def train_run(run_directory, *overrides):
    """Train in this process, with the run saved in `run_directory`."""
    return iliad_cls.train([*overrides, f"hydra.run.dir={run_directory}"])


def build_data_config(*overrides):
    """Return the `data` section of the config that `overrides` compose."""
    return iliad_cls.configure(overrides).data


def get_probabilities(results):
    """Return the probabilities of `results`, shape [result_count, author_count]."""
    return [list(result["probabilities"].values()) for result in results]


def build_ensemble_trainer(*overrides, **options):
    """Return an `EnsembleTrainer` for `overrides`; `options` go to its `TrainingContext`."""
    from iliad_cls.data.loading import load_data
    from iliad_cls.model.base import TrainingContext
    from iliad_cls.trainer.ensemble_trainer import EnsembleTrainer

    config = iliad_cls.configure(overrides)
    context = TrainingContext(load_data(config.data), config.encoder, config.trainer, 0, **options)
    return EnsembleTrainer(config.model, context)
