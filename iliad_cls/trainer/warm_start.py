"""`trainer.init_from`: starting networks from the encoder and weights of an earlier run."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.common.history import TextOverlap
from iliad_cls.data.corpus import duplicates
from iliad_cls.data.loading import Dataset
from iliad_cls.data.text.characters import CURRENT_RULES
from iliad_cls.model.base import InitialModel
from iliad_cls.model.serialization import manifest, storage

_MAX_HEAD_WEIGHT_COUNT = 2  # the kernel and bias of the output layer


def load_initial_model(location: str, network_names: Sequence[str]) -> InitialModel:
    """Load the model at `location`, which must have at least one of the networks `network_names`.

    Raises:
        UserError: If it cannot be loaded, or no network would start from it.
    """
    if not network_names:
        raise UserError(
            f"trainer.init_from={location} sets the initial weights of a network, and this model "
            "has none. Add model=lstm or model=hybrid."
        )
    try:
        directory, contents = manifest.read_manifest(location)
        model = storage.restore_model(directory, contents, custom_objects={})
    except UserError as error:
        raise UserError(f"trainer.init_from: {error}") from error
    branches = model.ensemble.branches
    networks = {name: branches[name] for name in network_names if name in branches}
    if not networks:
        raise UserError(
            f"trainer.init_from={location} saved {format_truncated_list(list(branches))}, but not "
            f"{format_truncated_list(network_names)}. Use that run's model settings, as "
            "`train --from-run` does, or a run that was trained with trainer.keep_networks=true."
        )
    return InitialModel(
        location=location,
        authors=model.authors,
        # The new model is saved in the current format, and so must follow its rules.
        encoder_spec=dataclasses.replace(model.encoder_spec, rules=CURRENT_RULES),
        branches=networks,
        training_text_hashes=model.training_text_hashes,
    )


def measure_text_overlap(initial_model: InitialModel, data: Dataset) -> TextOverlap:
    """Count the held-out examples of `data` that `initial_model` was trained or validated on."""
    split = data.split
    validation_indices = np.flatnonzero(split.assignments >= 0)

    def count_seen_examples(indices: np.ndarray) -> int:
        texts = data.original_corpus.texts[indices]  # The hashes precede normalization.
        return int(duplicates.mark_seen_texts(texts, initial_model.training_text_hashes).sum())

    return TextOverlap(
        run=initial_model.location,
        seen_in_test=count_seen_examples(split.test_indices),
        test_count=len(split.test_indices),
        seen_in_validation=count_seen_examples(validation_indices),
        validation_count=len(validation_indices),
    )


def format_overlap_warnings(overlap: TextOverlap) -> list[str]:
    """Return a warning for each held-out split that has text which the earlier run has seen."""
    warnings = []
    if overlap["seen_in_test"]:
        warnings.append(
            f"The run of trainer.init_from was trained on {overlap['seen_in_test']:,} of the "
            f"{overlap['test_count']:,} test examples, so the test scores are optimistic. Use "
            "that run's data settings, or a data.test_path of new text."
        )
    if overlap["seen_in_validation"]:
        warnings.append(
            "The run of trainer.init_from was trained or validated on "
            f"{overlap['seen_in_validation']:,} of the {overlap['validation_count']:,} validation "
            "examples, so the validation scores and the calibration may be optimistic."
        )
    return warnings


def transfer_weights(
    source: Any, target: Any, *, source_authors: list[str], target_authors: list[str]
) -> None:
    """Copy the weights of the Keras model `source` to `target`, matching outputs by author name.

    The output weights of an author who is not in `source_authors` keep their initial values.

    Raises:
        ValueError: If the architectures differ.
    """
    source_weights = source.get_weights()
    target_weights = target.get_weights()
    if len(source_weights) != len(target_weights):
        raise ValueError(f"{len(source_weights)} weight arrays, not {len(target_weights)}")
    shared_authors = [author for author in target_authors if author in source_authors]
    source_columns = [source_authors.index(author) for author in shared_authors]
    target_columns = [target_authors.index(author) for author in shared_authors]
    first_head_index = len(target_weights) - _MAX_HEAD_WEIGHT_COUNT
    for index, (stored, initial) in enumerate(zip(source_weights, target_weights, strict=True)):
        is_output_weight = (
            index >= first_head_index
            and stored.shape == (*initial.shape[:-1], len(source_authors))
            and initial.shape[-1] == len(target_authors)
        )
        if is_output_weight:
            initial[..., target_columns] = stored[..., source_columns]
        elif stored.shape == initial.shape:
            target_weights[index] = stored
        else:
            raise ValueError(f"a weight of shape {stored.shape}, not {initial.shape}")
    target.set_weights(target_weights)
