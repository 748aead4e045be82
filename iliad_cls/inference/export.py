"""Exporting a model as a SavedModel: raw strings in, authors and probabilities out."""

import errno
import os
from pathlib import Path

import tensorflow as tf

from iliad_cls.common import atomic
from iliad_cls.common.errors import UserError
from iliad_cls.data.text.tensor_ops import TEXT_BATCH_SPEC
from iliad_cls.data.text.tokenizer import tokenize_texts
from iliad_cls.inference.export_ops import ExportOps
from iliad_cls.inference.model import Model


def _require_empty_directory(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UserError(f"{directory} is not an empty directory. Export to a new or empty one.")


def _convert_to_os_error(error: tf.errors.OpError) -> OSError:
    """Recover the errno of a failed write, of which TensorFlow keeps only the message."""
    cause = error.message.rpartition("; ")[2].partition(" [Op:")[0].strip()[-150:]
    matching_codes = (code for code in errno.errorcode if os.strerror(code) == cause)
    return OSError(next(matching_codes, errno.EIO), cause or "cannot be written")


def export_saved_model(model: Model, output_directory: Path) -> None:
    """Write `model` as a SavedModel to `output_directory`.

    The signature `serving_default` maps strings [text_count] to `author` [text_count], and to
    `authors` and `probabilities` [text_count, author_count]. Every output has the batch dimension,
    which the row format of TensorFlow Serving requires.

    Raises:
        UserError: If `output_directory` is neither absent nor empty, before or after the export.
    """
    _require_empty_directory(output_directory)
    ops = ExportOps()

    @tf.function(input_signature=[TEXT_BATCH_SPEC], autograph=False)
    def predict_authors(texts: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = model.ensemble(tokenize_texts(texts, model.rules, ops))
        probabilities = model.calibration.line.compute_probabilities(scores, ops)
        authors = tf.constant(model.authors)
        return {
            "author": tf.gather(authors, tf.argmax(probabilities, axis=1)),
            "authors": tf.tile(authors[None], [tf.size(texts), 1]),
            "probabilities": tf.cast(probabilities, tf.float32),
        }

    # Saving a `tf.function` would trace it again, and store each table and constant twice.
    serving_function = predict_authors.get_concrete_function()
    root = tf.Module()
    root.hash_tables = ops.hash_tables
    root.resources = [
        resource
        for branch in model.ensemble.branches.values()
        for resource in branch.get_export_resources()
    ]
    root.serve = serving_function
    output_directory = output_directory.resolve()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replace_atomically(
        output_directory, replace_directory=False
    ) as temporary_directory:
        try:
            tf.saved_model.save(
                root, str(temporary_directory), signatures={"serving_default": serving_function}
            )
        except tf.errors.OpError as error:
            raise _convert_to_os_error(error) from error
        _require_empty_directory(output_directory)
