"""Saving a model as JSON and plain arrays, and building it again.

Every stored key is a string literal, here or in a branch's package, and never a Python field or
parameter name. Renaming an identifier therefore cannot change the format.
"""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from iliad_cls.common import atomic
from iliad_cls.common.errors import UserError
from iliad_cls.data import encoder_spec
from iliad_cls.data.corpus.shared_passages import ShingleIndex
from iliad_cls.data.encoder_spec import EncoderSpec
from iliad_cls.data.text import characters
from iliad_cls.model import metadata, registry
from iliad_cls.model.base import LoadContext, Shape, Shapes, is_integer_in_range, require_valid
from iliad_cls.model.classifier import Classifier
from iliad_cls.model.ensemble import BranchEnsemble, CalibratedEnsemble, Calibration
from iliad_cls.model.open_set import storage as open_set_storage
from iliad_cls.model.serialization import edition, format_1, format_2, manifest, weights_file
from iliad_cls.model.word_statistics import WordStatistics


def _serialize_ensemble(ensemble: CalibratedEnsemble) -> dict[str, list[float]]:
    return {"weights": ensemble.weights, "bias": ensemble.bias, "scales": ensemble.scales}


def _deserialize_ensemble(stored: Mapping[str, list[float]]) -> CalibratedEnsemble:
    return CalibratedEnsemble(
        weights=stored["weights"], bias=stored["bias"], scales=stored["scales"]
    )


def _serialize_calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "line": _serialize_ensemble(calibration.line),
        "passage": _serialize_ensemble(calibration.passage),
        "window": calibration.window_word_count,
        "longest_line": calibration.max_line_word_count,
        "line_breaks": calibration.allows_line_breaks,
    }


def _deserialize_calibration(stored: Mapping[str, Any]) -> Calibration:
    return Calibration(
        line=_deserialize_ensemble(stored["line"]),
        passage=_deserialize_ensemble(stored["passage"]),
        window_word_count=stored["window"],
        max_line_word_count=stored["longest_line"],
        allows_line_breaks=stored["line_breaks"],
    )


def save_model(model: Classifier, directory: Path) -> None:
    """Write `model` to `directory` in the current format, replacing it atomically."""
    arrays = {"memory": model.training_text_hashes, "words/counts": model.word_statistics.counts}
    if model.shared_passage_index:
        arrays["shingles"] = model.shared_passage_index.to_array()
    open_set_description = None
    if model.open_set:
        open_set_description, open_set_arrays = open_set_storage.serialize_open_set(model.open_set)
        arrays |= _add_prefix("open_set/", open_set_arrays)
    vocabularies = {
        "encoder": model.encoder_spec.tokens,
        "known": model.word_statistics.known_words,
    }
    branch_entries = []
    for name, branch in model.ensemble.branches.items():
        stored = branch.serialize_state()
        branch_entries.append({"name": name, **stored.description})
        arrays |= {f"branches/{name}/{key}": array for key, array in stored.arrays.items()}
        vocabularies |= stored.vocabularies
    description = {
        "authors": model.authors,
        "encoder": {"kind": model.encoder_spec.kind, "options": model.encoder_spec.options},
        "branches": branch_entries,
        "calibration": _serialize_calibration(model.calibration),
        "passage_tokens": model.passage_tokens,
        "open_set": open_set_description,
        "edition": edition.serialize_edition(model.normalizer, model.withholding_reasons),
        "about": model.training_metadata,
    }
    with atomic.replace_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        np.savez(temporary_directory / manifest.WEIGHTS_FILE_NAME, allow_pickle=False, **arrays)
        (temporary_directory / manifest.VOCABULARY_FILE_NAME).write_bytes(
            json.dumps(vocabularies, ensure_ascii=False).encode()
        )
        manifest.write_manifest(temporary_directory, description)


def _select_by_prefix(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items whose keys start with `prefix`, with the prefix removed."""
    return {
        key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)
    }


def _add_prefix(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + key: value for key, value in values.items()}


def _is_string_list(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def _build_load_context(
    directory: Path, contents: dict[str, Any], custom_objects: Mapping[str, Any]
) -> LoadContext:
    """Read `vocabulary.json`, and validate the model-wide fields of the manifest `contents`."""
    vocabularies = dict(json.loads((directory / manifest.VOCABULARY_FILE_NAME).read_bytes()))
    authors = contents["authors"]
    rules = characters.RULES_BY_FORMAT_VERSION[contents["format_version"]]
    require_valid(all(map(_is_string_list, vocabularies.values())), "vocabulary")
    require_valid(_is_string_list(authors) and 1 < len(authors) == len(set(authors)), "authors")
    require_valid(is_integer_in_range(contents["passage_tokens"], 10, 10**4), "passage_tokens")
    spec = EncoderSpec(
        kind=contents["encoder"]["kind"],
        tokens=vocabularies["encoder"],
        options=contents["encoder"]["options"],
        rules=rules,
    )
    require_valid(spec.kind in encoder_spec.ENCODER_CLASS_NAMES, "encoder.kind")
    is_format_1 = contents["format_version"] == format_1.FORMAT_VERSION
    return LoadContext(
        author_count=len(authors),
        rules=rules,
        encoder_spec=spec,
        vocabularies=vocabularies,
        custom_objects=custom_objects,
        word_hasher=format_1.compute_word_hashes if is_format_1 else None,
    )


def _get_expected_shapes(
    contents: dict[str, Any], stored_shapes: Shapes, context: LoadContext
) -> Shapes:
    """Validate each component's entry in `contents`, and return the shape of every array."""
    author_count = context.author_count
    shapes: dict[str, Shape] = {"memory": stored_shapes["memory"][:1]}
    if "shingles" in stored_shapes:
        shapes["shingles"] = stored_shapes["shingles"][:1]
    if contents["format_version"] == format_1.FORMAT_VERSION:
        shapes |= format_1.get_profile_shapes(stored_shapes, context.vocabularies, author_count)
    else:
        column_count = min(stored_shapes["words/counts"][1], len(context.vocabularies["known"]) + 1)
        shapes["words/counts"] = (author_count, column_count)
        metadata.validate_training_metadata(contents["about"])
    if contents["format_version"] == format_2.FORMAT_VERSION:
        shapes |= format_2.get_unused_shapes(stored_shapes)
    if contents.get("open_set"):
        open_set_shapes = _select_by_prefix("open_set/", stored_shapes)
        expected_shapes = open_set_storage.get_expected_shapes(open_set_shapes, author_count)
        shapes |= _add_prefix("open_set/", expected_shapes)
    for entry in contents["branches"]:
        prefix = f"branches/{entry['name']}/"
        get_shapes = registry.import_shape_function(registry.get_kind_by_stored_name(entry["kind"]))
        shapes |= _add_prefix(
            prefix, get_shapes(entry, _select_by_prefix(prefix, stored_shapes), context)
        )
    return shapes


def _restore_shingle_index(array: np.ndarray | None) -> ShingleIndex | None:
    """Return the index that is stored as `array`, if the model has one."""
    if array is None:
        return None
    index = ShingleIndex.from_array(array)
    interval = index.sampling_interval
    require_valid(array.dtype == np.uint32 and interval.bit_count() == 1, "shingles")
    return index


def _build_classifier(
    directory: Path, contents: dict[str, Any], custom_objects: Mapping[str, Any]
) -> Classifier:
    """Validate all fields and shapes, and only then load the arrays and build the branches."""
    if contents["format_version"] == format_2.FORMAT_VERSION:
        contents = format_2.convert_manifest(contents)
    context = _build_load_context(directory, contents, custom_objects)
    entries = {entry["name"]: entry for entry in contents["branches"]}
    require_valid(len(entries) == len(contents["branches"]), "branch names")
    view_branch_names = []
    for name, entry in entries.items():
        view_branch_names += [name] * len(entry.get("views", [name]))  # A network has one view.
    calibration = _deserialize_calibration(contents["calibration"])
    calibration.validate_shapes(len(view_branch_names), context.author_count)

    weights_path = directory / manifest.WEIGHTS_FILE_NAME
    stored_shapes = weights_file.read_shapes(weights_path)
    expected_shapes = _get_expected_shapes(contents, stored_shapes, context)
    arrays = weights_file.load_arrays(weights_path, stored_shapes, expected_shapes)

    if contents["format_version"] == format_1.FORMAT_VERSION:
        names, calibration = format_1.select_weighted_branches(calibration, view_branch_names)
        word_statistics = format_1.convert_word_profile(context.vocabularies, arrays)
        training_metadata = metadata.TrainingMetadata()
    else:
        names = list(entries)
        word_statistics = WordStatistics(context.vocabularies["known"], arrays["words/counts"])
        training_metadata = contents["about"]
    branches = {}
    for name in names:
        kind = registry.get_kind_by_stored_name(entries[name]["kind"])
        restore_branch = registry.import_restore_function(kind)
        branch_arrays = _select_by_prefix(f"branches/{name}/", arrays)
        branches[name] = restore_branch(entries[name], branch_arrays, context)
    open_set = None
    if contents.get("open_set"):
        open_set_arrays = _select_by_prefix("open_set/", arrays)
        open_set = open_set_storage.restore_open_set(contents["open_set"], open_set_arrays)
    stored_edition = contents.get("edition", edition.EMPTY_EDITION)
    return Classifier(
        authors=contents["authors"],
        encoder_spec=context.encoder_spec,
        ensemble=BranchEnsemble(branches),
        calibration=calibration,
        open_set=open_set,
        word_statistics=word_statistics,
        passage_tokens=contents["passage_tokens"],
        training_text_hashes=arrays["memory"],
        training_metadata=training_metadata,
        format_version=contents["format_version"],
        normalizer=edition.restore_normalizer(stored_edition),
        withholding_reasons=edition.restore_withholding_reasons(
            stored_edition, contents["authors"]
        ),
        shared_passage_index=_restore_shingle_index(arrays.get("shingles")),
    )


def restore_model(
    directory: Path, contents: dict[str, Any], custom_objects: Mapping[str, Any]
) -> Classifier:
    """Load a saved model, or raise `UserError` if its files are inconsistent.

    Args:
        directory: The model directory.
        contents: The verified `model.json`, from `manifest.read_manifest`.
        custom_objects: The user's Keras layers by name.
    """
    try:
        return _build_classifier(directory, contents, custom_objects)
    except UserError as error:
        raise UserError(f"{directory}: {error}") from error
    except (
        KeyError,
        TypeError,
        ValueError,
        IndexError,
        AttributeError,
        RecursionError,
        zipfile.BadZipFile,
    ) as error:
        cause = f"validation failed ({type(error).__name__}: {str(error)[:100]})"
        manifest_path = directory / manifest.MANIFEST_FILE_NAME
        raise manifest.build_corrupt_model_error(manifest_path, cause) from error
