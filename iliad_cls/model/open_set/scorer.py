"""The pretrained network that turns a text's features into a likelihood ratio per candidate.

`scripts/train-scorer` trains it with Keras on episodes drawn from public corpora. This is its
forward pass in NumPy.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from iliad_cls.model.open_set.features import INPUT_COUNT, compute_isolation

WEIGHTS_PATH = Path(__file__).with_name("scorer.npz")


def get_weight_shapes(member_count: int, unit_count: int) -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each array of a scorer."""
    return {
        "input_bounds": (2, INPUT_COUNT),
        "input_mean": (INPUT_COUNT,),
        "input_scale": (INPUT_COUNT,),
        # The last two outputs of the input layer are the attention logit and a skip connection.
        "input_kernel": (INPUT_COUNT, member_count, unit_count + 2),
        "input_bias": (member_count, unit_count + 2),
        "hidden_kernel": (member_count, unit_count, unit_count),
        "context_kernel": (member_count, unit_count, unit_count),
        "hidden_bias": (member_count, unit_count),
        "output_kernel": (member_count, unit_count),
        "output_bias": (member_count,),
        "isolation_slope": (),
    }


def standardize_inputs(features: np.ndarray, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """Clip `features` [..., INPUT_COUNT] to their range in training, and z-score them."""
    inputs = np.clip(features, *weights["input_bounds"])
    inputs -= weights["input_mean"]
    inputs *= weights["input_scale"]
    return inputs


def _apply_silu(values: np.ndarray) -> np.ndarray:
    """Return x * sigmoid(x), written with tanh so that it cannot overflow."""
    return values * (1 + np.tanh(values / 2)) / 2


def _apply_kernels(states: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Multiply `states` [member, text, author, unit] by `kernels` [member, unit, unit]."""
    rows = states.reshape(len(states), -1, states.shape[-1])
    return (rows @ kernels).reshape(states.shape)


def apply_isolation_temperature(
    log_ratios: np.ndarray, isolation: np.ndarray, slope: float
) -> np.ndarray:
    """Divide the positive `log_ratios` by the temperature 1 + slope * isolation.

    Any text in the genre of an isolated candidate is unlike the rivals, whoever wrote it.
    """
    return np.minimum(log_ratios, log_ratios / (1 + slope * isolation))


@dataclass
class Scorer:
    """An ensemble of small networks that treat all candidates alike, however many there are.

    Attributes:
        weights: The arrays that `get_weight_shapes` lists.
    """

    weights: Mapping[str, np.ndarray]

    def compute_log_ratios(self, features: np.ndarray) -> np.ndarray:
        """Return log P(text | candidate) - log P(text | unknown author), for each pair.

        Args:
            features: From `compute_features`, shape [text_count, author_count, INPUT_COUNT].
        """
        return apply_isolation_temperature(
            self.compute_network_outputs(features),
            isolation=compute_isolation(features),
            slope=float(self.weights["isolation_slope"]),
        )

    def compute_network_outputs(self, features: np.ndarray) -> np.ndarray:
        """Return the log likelihood ratios before calibration.

        Each candidate's hidden state is combined with an attention-weighted mean of all the
        candidates' states, so distant candidates do not dilute the comparison with close ones.

        Args:
            features: From `compute_features`, shape [text_count, author_count, INPUT_COUNT].

        Returns:
            The mean over the ensemble's members, shape [text_count, author_count].
        """
        weights = self.weights
        inputs = standardize_inputs(features, weights)
        projected = np.tensordot(inputs, weights["input_kernel"], 1) + weights["input_bias"]
        projected = np.moveaxis(projected, 2, 0)  # [member, text, author, unit + 2]
        states = _apply_silu(projected[..., :-2])
        skip_logits = projected[..., -1]
        attention_logits = projected[..., -2] + skip_logits
        attention = np.exp(attention_logits - attention_logits.max(axis=2, keepdims=True))
        attention /= attention.sum(axis=2, keepdims=True)
        context = attention[:, :, None] @ states
        hidden = _apply_kernels(states, weights["hidden_kernel"])
        hidden += _apply_kernels(context, weights["context_kernel"])
        hidden += weights["hidden_bias"][:, None, None]
        outputs = np.einsum("mtau,mu->mta", _apply_silu(hidden), weights["output_kernel"])
        log_ratios = outputs + skip_logits + weights["output_bias"][:, None, None]
        return log_ratios.mean(axis=0, dtype=np.float64)


@functools.cache
def load_scorer(path: Path) -> Scorer:
    """Read the scorer whose weights are in the .npz file at `path`."""
    with np.load(path, allow_pickle=False) as arrays:
        return Scorer({name: array.astype(np.float32) for name, array in arrays.items()})


def get_default_scorer() -> Scorer:
    """Return the scorer that ships with the package."""
    return load_scorer(WEIGHTS_PATH)
