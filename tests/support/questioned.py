"""Questioned texts by the synthetic authors, and a check that every result must pass."""

import pytest

from support.corpora import generate_synthetic_text


def generate_play(acts):
    """Return a play as plain text. Each of `acts` lists its scenes' authors and word counts."""
    parts = []
    for act_number, scenes in enumerate(acts, start=1):
        parts.append(f"ACT {act_number}")
        for scene_number, (author, word_count) in enumerate(scenes, start=1):
            seed = 100 + 10 * act_number + scene_number
            parts += [f"SCENE {scene_number}", generate_synthetic_text(author, word_count, seed)]
    return "\n\n".join(parts)


def assert_consistent_fields(results):
    """Check that `author`, `probabilities`, `confidence` and `stranger` agree in each result."""
    assert results
    for result in results:
        probabilities = result["probabilities"]
        assert result["author"] == max(probabilities, key=probabilities.get)
        assert sum(probabilities.values()) == pytest.approx(1)
        expected_confidence = probabilities[result["author"]] * (1 - result["stranger"])
        assert result["confidence"] == pytest.approx(expected_confidence)


def select_fields(results, *names):
    """Return a tuple of the fields `names` for each of `results`."""
    return [tuple(result[name] for name in names) for result in results]
