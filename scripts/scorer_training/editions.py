"""Changes that an editor or a tool may make to a text, and that say nothing about its author."""

import functools
import random
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable

import regex

Edit = Callable[[str], str]

_FIRST_HAN_CODE_POINT, _HAN_CHARACTER_COUNT = 0x4E00, 3_000


def remove_punctuation(text: str) -> str:
    return regex.sub(r"[\p{P}\p{S}]", " ", regex.sub("['’]", "", text))


def _remove_apostrophes(text: str) -> str:
    return re.sub("['’ʼ]", "", text)


def _strip_case_and_punctuation(text: str) -> str:
    return remove_punctuation(text).lower()


def _change_typography(text: str) -> str:
    """Use other quotation marks, dashes and stops."""
    text = regex.sub('["“”„«»]', "'", text)
    return regex.sub(r"\s*(--|[—–])\s*", " - ", text).replace(";", ":").replace("!", ".")


def _remove_diacritics(text: str) -> str:
    return regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", text))


def _replace_spellings(text: str, replacements: list[tuple[str, str]]) -> str:
    for old, new in replacements:
        text = text.replace(old, new)
    return text


def _draw_spelling_change(sample: str, generator: random.Random) -> Edit:
    """Invent an orthography: some common letter pairs of `sample` are written another way."""
    pair_counts = Counter(regex.findall(r"\p{Ll}\p{Ll}", sample))
    pairs = [pair for pair, _ in pair_counts.most_common(120)] or ["ab"]
    replacements = []
    for pair in generator.choices(pairs, k=generator.choice([3, 8, 20])):
        letter = generator.choice(pairs)[0]
        replacement = generator.choice([pair[0] + letter, pair + pair[1], pair + letter])
        replacements.append((pair, replacement))
    return functools.partial(_replace_spellings, replacements=replacements)


def draw_edit(sample: str, generator: random.Random) -> Edit:
    """Draw a change of case, punctuation or spelling that affects the text `sample`."""
    spelling_change = _draw_spelling_change(sample, generator)
    edits = [
        *(str.lower, str.lower, str.upper, remove_punctuation, _strip_case_and_punctuation),
        *(_remove_apostrophes, _change_typography, _remove_diacritics),
        *(spelling_change, spelling_change),
    ]
    return generator.choice([edit for edit in edits if edit(sample) != sample] or edits)


@functools.cache
def _to_han_character(letters: str) -> str:
    return chr(_FIRST_HAN_CODE_POINT + zlib.crc32(letters.encode()) % _HAN_CHARACTER_COUNT)


def transliterate_to_han(text: str) -> str:
    """Imitate a script without spaces or case: up to three letters become one Han character."""
    characters = regex.sub(r"\pL{1,3}", lambda match: _to_han_character(match[0]), text.lower())
    return characters.replace(" ", "")


def scramble_letters(text: str, generator: random.Random) -> str:
    """Imitate another language, by a substitution cipher on the lower-case letters of `text`."""
    letters = sorted(set(regex.findall(r"[\p{Ll}\p{Lo}]", text)))
    substitutes = generator.sample(letters, len(letters))
    return text.translate(str.maketrans(dict(zip(letters, substitutes, strict=True))))
