"""The base class of the branches that consist of an encoder and Keras networks."""

import abc
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iliad_cls.data import batches, features
from iliad_cls.data.batches import Windows
from iliad_cls.data.encoder import Encoder
from iliad_cls.data.text import passages, tensor_ops, tokenizer
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array, SparseCounts
from iliad_cls.model.base import Branch, SerializedBranch
from iliad_cls.model.network.storage import WINDOW_TOKENS, format_weight_key

# A longer text is encoded in chunks of `_CHUNK_WORDS`, which bounds the memory.
_MAX_UNCHUNKED_CHARACTERS = 200_000
_CHUNK_WORDS = 10_000


def find_embedding_layers(network: keras.Model) -> list[keras.layers.Embedding]:
    """Return the `Embedding` layers at the top level of `network`."""
    return [layer for layer in network.layers if isinstance(layer, keras.layers.Embedding)]


def _split_into_chunks(text: str) -> Sequence[str]:
    """Split a long `text` into chunks that encode to the same tokens as the whole."""
    if len(text) <= _MAX_UNCHUNKED_CHARACTERS:
        return (text,)
    chunks: list[str] = []
    for passage in passages.split_passages(text, _CHUNK_WORDS):
        if chunks and passage[0] in "\r\n" and len(chunks[-1]) < _MAX_UNCHUNKED_CHARACTERS:
            chunks[-1] += passage  # A hyphenated word may span the line break.
        else:
            chunks.append(passage)
    return chunks


class NetworkBranch(Branch):
    """Scores a text by the mean logits of `networks` over the text's windows."""

    views = {"network": 1.0}
    is_network = True
    window_tokens = WINDOW_TOKENS  # the longest sequence that a network reads
    subwords = False  # whether each token has subword features besides its id
    inference_batch_size = 256  # windows per call, which bounds the memory

    def __init__(self, encoder: Encoder, networks: list[keras.Model]) -> None:
        self.encoder = encoder
        self.networks = networks
        self._concrete_functions: dict[str, Any] = {}
        self._tracing_lock = threading.Lock()

    @abc.abstractmethod
    def get_description(self) -> dict[str, Any]:
        """Return the branch's entry in `model.json`."""

    def call_network(
        self, network: keras.Model, ids: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Map padded `ids` [batch, steps, features] to logits [batch, author_count]."""
        return network(ids[..., 0], training=training)

    def count_parameters(self) -> int:
        """Return the number of weight values in all networks."""
        return sum(
            math.prod(weight.shape) for network in self.networks for weight in network.weights
        )

    def get_keras_model(self) -> keras.Model:
        """Return a Keras model that maps the result of `encode_keras_inputs` to author scores."""
        return self.networks[0]

    def pad_whole_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return the ids of `texts` without windowing, shape [text_count, steps >= 1, features]."""
        ids, token_counts = self._encode_in_chunks(texts)
        padded = np.zeros((len(texts), token_counts.max(initial=1), ids.shape[1]), np.int32)
        padded[np.arange(padded.shape[1]) < token_counts[:, None]] = ids
        return padded

    def encode_keras_inputs(self, texts: Sequence[str]) -> np.ndarray:
        """Return the input of `get_keras_model`: padded ids, one row for each of `texts`."""
        return self.pad_whole_texts(texts)[..., 0]

    def _trace_function(self, function: Callable[..., Any], spec: tf.TensorSpec) -> Any:
        """Return the graph of `function` for the input `spec`, traced once per branch."""
        name = function.__name__
        with self._tracing_lock:
            if name not in self._concrete_functions:
                graph_function = tf.function(function, autograph=False)
                self._concrete_functions[name] = graph_function.get_concrete_function(spec)
            return self._concrete_functions[name]

    def _encode_texts(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the ids [token_count, features] and token counts [text_count] of `texts`."""
        ids = features.token_features(self.encoder, texts, self.subwords)
        return ids.values, ids.row_lengths()

    def _average_member_logits(self, ids: tf.Tensor) -> tf.Tensor:
        member_logits = [self.call_network(network, ids) for network in self.networks]
        return tf.add_n(member_logits) / len(self.networks)

    def _encode_in_chunks(self, texts: Sequence[str] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the result of `_encode_texts` as arrays, computed in bounded memory."""
        chunks_by_text = [_split_into_chunks(text) for text in texts]
        all_chunks = [chunk for chunks in chunks_by_text for chunk in chunks]
        encode_texts = self._trace_function(self._encode_texts, tensor_ops.TEXT_BATCH_SPEC)
        encoded_batches = (
            encode_texts(tf.constant(batch, tf.string))
            for batch in tokenizer.batch_texts(all_chunks)
        )
        ids, chunk_lengths = map(np.concatenate, zip(*encoded_batches, strict=True))
        text_indices = np.repeat(np.arange(len(texts)), [len(chunks) for chunks in chunks_by_text])
        return ids, NUMPY_OPS.sum_rows(chunk_lengths, text_indices, len(texts))

    def encode_windows(self, texts: Sequence[str] | np.ndarray) -> Windows:
        """Encode `texts`, and split each into equal windows of at most `window_tokens` tokens."""
        ids, token_counts = self._encode_in_chunks(texts)
        lengths, text_indices = batches.compute_window_lengths(
            token_counts, self.window_tokens, NUMPY_OPS
        )
        return Windows(ids, lengths, text_indices)

    def _get_inference_batch_size(self) -> int:
        """Return the windows per call: fewer if they are longer than the default."""
        token_count = self.inference_batch_size * WINDOW_TOKENS
        return max(1, token_count // max(self.window_tokens, WINDOW_TOKENS))

    def predict_windows(
        self, windows: Windows, text_count: int, map_function: Callable[..., Any] = map
    ) -> np.ndarray:
        """Return the mean logits of each text's windows, shape [text_count, author_count].

        Args:
            windows: The result of `encode_windows`.
            text_count: The number of texts. One without a window gets logits of zero.
            map_function: Maps over the batches, for example `runtime.parallel_map`.
        """
        ids, lengths, text_indices = windows
        ids_spec = tf.TensorSpec([None, None, ids.shape[1]], tf.int32)
        predict_logits = self._trace_function(self._average_member_logits, ids_spec)
        author_count = predict_logits.structured_outputs.shape[1]
        logits = np.zeros((len(lengths), author_count), np.float32)
        starts = np.cumsum(lengths) - lengths
        order = np.argsort(lengths, kind="stable")  # Batching by length reduces padding.
        batch_size = self._get_inference_batch_size()
        index_batches = [
            order[start : start + batch_size] for start in range(0, len(order), batch_size)
        ]

        def predict_batch(indices: np.ndarray) -> None:
            padded_ids = batches.pad_windows(ids, starts[indices], lengths[indices], NUMPY_OPS)
            logits[indices] = predict_logits(tf.constant(padded_ids))

        list(map_function(predict_batch, index_batches))
        window_weights = (1 / np.bincount(text_indices)[text_indices]).astype(np.float32)
        averaging_matrix = SparseCounts(text_indices, np.arange(len(text_indices)), window_weights)
        return NUMPY_OPS.sparse_matmul(averaging_matrix, text_count, logits)

    def _predict_in_graph(self, texts: tf.Tensor) -> tf.Tensor:
        """Do `encode_windows` and `predict_windows` with TensorFlow ops only, for export."""
        ids, token_counts = self._encode_texts(texts)
        # A dummy text of one token keeps the batch from being empty. Its row is dropped below.
        ids = tf.pad(ids, [[0, 1], [0, 0]], constant_values=1)
        token_counts = tf.concat([token_counts, [1]], 0)
        lengths, text_indices = batches.compute_window_lengths(
            token_counts, self.window_tokens, tensor_ops.TENSOR_OPS
        )
        padded_ids = batches.pad_windows(ids, tf.cumsum(lengths, exclusive=True), lengths)
        batch_size = self._get_inference_batch_size()
        batch_count = (tf.shape(padded_ids)[0] - 1) // batch_size + 1

        def predict_batch(index: tf.Tensor, logits: tf.TensorArray) -> tuple[tf.Tensor, Any]:
            batch_ids = padded_ids[index * batch_size :][:batch_size]
            return index + 1, logits.write(index, self._average_member_logits(batch_ids))

        logits = tf.TensorArray(
            tf.float32, batch_count, infer_shape=False, element_shape=[None, None]
        )
        _, logits = tf.while_loop(
            lambda index, _: index < batch_count, predict_batch, (0, logits), parallel_iterations=1
        )
        return tf.math.unsorted_segment_mean(logits.concat(), text_indices, tf.size(token_counts))[
            :-1
        ]

    def compute_logits(self, batch: tokenizer.TokenizedBatch) -> Array:
        """Return the logits of `batch`, shape [text_count, 1, author_count]."""
        if batch.ops is NUMPY_OPS:
            return self.predict_windows(
                self.encode_windows(batch.normalized_texts), batch.text_count
            )[:, None]
        return self._predict_in_graph(batch.normalized_texts)[:, None]

    def get_export_resources(self) -> list[object]:
        """Return the encoder's lookup table and the variables of all networks."""
        variables = [variable.value for network in self.networks for variable in network.variables]
        return [self.encoder.table, *variables]

    def get_embedding(self) -> tuple[list[str], np.ndarray] | None:
        """Return the tokens and the first network's first embedding table, if it has one."""
        layers = find_embedding_layers(self.networks[0])
        return (self.encoder.tokens, layers[0].embeddings.numpy()) if layers else None

    def serialize_state(self) -> SerializedBranch:
        """Return the description and the weights of all networks."""
        arrays = {
            format_weight_key(member_index, weight_index): array
            for member_index, network in enumerate(self.networks)
            for weight_index, array in enumerate(network.get_weights())
        }
        return SerializedBranch(self.get_description(), arrays)

    def load_weights(self, arrays: dict[str, np.ndarray]) -> Branch:
        """Assign the `arrays` that `serialize_state` returned, and return this branch."""
        for member_index, network in enumerate(self.networks):
            keys = [format_weight_key(member_index, index) for index in range(len(network.weights))]
            network.set_weights([arrays[key] for key in keys])
        return self
