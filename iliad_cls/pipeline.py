"""One run: data -> encoder -> model -> trainer -> save."""

import dataclasses
from typing import NamedTuple

import numpy as np

from iliad_cls.common import runtime
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.common.score_records import RunMetrics
from iliad_cls.config.schema import Config, serialize_config
from iliad_cls.data.corpus import duplicates
from iliad_cls.data.corpus.shared_passages import ShingleIndex
from iliad_cls.data.loading import Dataset
from iliad_cls.data.text.normalizer import TextNormalizer
from iliad_cls.inference.model import Model
from iliad_cls.model import metadata
from iliad_cls.model.base import TrainingContext
from iliad_cls.model.serialization import storage
from iliad_cls.model.word_statistics import WordStatistics
from iliad_cls.report import run_outputs, run_results
from iliad_cls.trainer import validation
from iliad_cls.trainer.ensemble_trainer import EnsembleTrainer
from iliad_cls.trainer.logger import TrainingLogger
from iliad_cls.trainer.open_set.assembly import OpenSetTrainer


class _CorpusSummary(NamedTuple):
    """What a model stores about its training text, whatever its branches are."""

    word_statistics: WordStatistics
    text_hashes: np.ndarray
    shared_passage_index: ShingleIndex
    training_metadata: metadata.TrainingMetadata


def _summarize_corpus(data: Dataset) -> _CorpusSummary:
    # Both indices are searched for texts as they are read, before the model normalizes them.
    indices = data.split.train_validation_indices
    texts = data.original_corpus.texts[indices]
    return _CorpusSummary(
        word_statistics=WordStatistics.fit(data.split),
        text_hashes=duplicates.build_hash_index(texts, data.original_corpus.text_hashes[indices]),
        shared_passage_index=ShingleIndex.from_texts(texts),
        training_metadata=metadata.build_training_metadata(data),
    )


def fit_model(
    config: Config, context: TrainingContext
) -> tuple[Model, validation.ValidationResult]:
    """Cross-validate, refit the selected branches, and assemble the model. No test text is read."""
    data = context.data
    trainer = EnsembleTrainer(config.model, context)
    open_set_trainer = OpenSetTrainer(config, data)
    # What depends only on the data is cached, so that the trials of a sweep share it.
    with runtime.run_in_background(
        data.cache.get_or_compute, "corpus summary", lambda: _summarize_corpus(data)
    ) as pending_summary:
        validation_result = validation.cross_validate(
            trainer,
            config.data.passage_tokens,
            trials=open_set_trainer.trials,
            ensemble_weight=open_set_trainer.ensemble_weight,
        )
        ensemble = trainer.refit_on_all_examples(validation_result.kept_branch_names)
    summary = pending_summary.result()
    open_set, training_metadata = open_set_trainer.build_model(
        validation_result, summary.training_metadata
    )
    model = Model(
        authors=data.split.corpus.authors,
        encoder_spec=trainer.get_encoder_spec(ensemble),
        ensemble=ensemble,
        calibration=validation_result.calibration,
        open_set=open_set,
        word_statistics=summary.word_statistics,
        passage_tokens=config.data.passage_tokens,
        training_text_hashes=trainer.add_inherited_hashes(summary.text_hashes),
        training_metadata=training_metadata,
        normalizer=data.edition.normalizer,
        withholding_reasons=data.edition.withholding_reasons,
        shared_passage_index=summary.shared_passage_index,
    )
    return model, validation_result


def run_pipeline(
    config: Config, data: Dataset, outputs: OutputRegistry, logger: TrainingLogger, /
) -> RunMetrics:
    """Train a model, write it and its report to `outputs`, and return the metrics."""
    logger.log_start(data)
    context = TrainingContext(
        data=data,
        encoder_config=config.encoder,
        trainer_config=config.trainer,
        seed=config.seed,
        callback=logger,
        output_registry=outputs,
    )
    model, validation_result = fit_model(config, context)
    with outputs.replace_path("model") as model_directory:
        storage.save_model(model, model_directory)

    # The test examples are normalized already, and replacements must not be applied twice.
    test_model = dataclasses.replace(model, normalizer=TextNormalizer())
    results = run_results.RunResults(
        data=context.data,  # with any warnings that training has added
        validation=validation_result.predictions,
        test=validation.predict_test(data.split, test_model, validation_result),
        cross_validation=validation_result.cross_validation,
        view_weights=validation_result.view_weights,
        error_rates=model.training_metadata["error_rates"],
        held_out_works=model.training_metadata["held_out_works"],
        config=serialize_config(config),
    )
    run_outputs.write_run_outputs(
        results,
        model,
        registry=outputs,
        tensorboard_writer=logger.tensorboard_writer,
        epochs=logger.epochs,
        notes=logger.notes,
        on_message=logger.on_message,
    )
    return results.metrics
