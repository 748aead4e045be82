"""Optional folding of spelling, case and punctuation, and a user's table of replacements."""

import dataclasses
import functools
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from iliad_cls.config.settings.data import NORMALIZATION_NAMES
from iliad_cls.data.text import characters, tokenizer
from iliad_cls.data.text.array_ops import NUMPY_OPS, Array, ArrayOps
from iliad_cls.data.text.characters import (
    CODE_POINT_MASK,
    DROPPED,
    FORMAT_3_RULES,
    SPACE,
    TokenizerRules,
    has_flag,
)
from iliad_cls.data.text.replacements import LetterReplacer, PhraseReplacer

# Each token of the longest source costs one more pass over the text.
MAX_SOURCE_TOKEN_COUNT = 12
MAX_CELL_CHARACTERS = 200  # of a source or a target

_DELETED = -1  # in a fold table
_FOLDED_LETTERS = {
    "u_v": {"v": "u", "V": "U"},
    "i_j": {"j": "i", "J": "I"},
    # These have no Unicode decomposition.
    "diacritics": dict(zip("øØłŁđĐħĦı", "oOlLdDhHi", strict=True)),
}
# Accents, and the optional vowel points and chant marks of Cyrillic, Hebrew, Arabic, Syriac and
# Vedic text. The vowel signs of Indic scripts and the voicing marks of kana are spelling, and stay.
_DIACRITIC = (
    r"[\p{Mn}&&["
    "\u0300-\u036f\u0483-\u0487\u0591-\u08ff\u0951-\u0954"
    "\u1ab0-\u1aff\u1dc0-\u1dff\ufb1e\ufe20-\ufe2f"
    r"]--\p{Thaana}]"
)


def _fold_diacritics(table: np.ndarray) -> None:
    """Make `table` delete diacritics, and map each accented letter to its base letter."""
    is_diacritic = characters.match_characters(_DIACRITIC, len(table))
    table[is_diacritic] = _DELETED
    accented_letters = characters.match_characters(
        r"[\pL&&\p{dt=Canonical}--\p{Hangul}]", len(table)
    )
    for code_point in np.flatnonzero(accented_letters).tolist():
        base, *marks = map(ord, unicodedata.normalize("NFD", chr(code_point)))
        if marks and is_diacritic[marks].all():
            table[code_point] = base


@functools.cache
def build_fold_table(folds: tuple[str, ...], size: int) -> np.ndarray:
    """Return the folded code point, or -1 for none, of each code point below `size`."""
    table = np.arange(size, dtype=np.int32)
    if "diacritics" in folds:
        _fold_diacritics(table)
    if "punctuation" in folds:
        table[characters.match_characters(r"\p{P}", size)] = ord(" ")
        table[ord("'")] = _DELETED  # "don't" is one word, as is "dont".
    for fold in reversed(folds):  # Diacritics first, so that "ǰ" becomes "i".
        for letter, folded_letter in _FOLDED_LETTERS.get(fold, {}).items():
            table[table == ord(letter)] = ord(folded_letter)
    if "case" in folds:
        table = np.where(table == _DELETED, table, characters.build_lowercase_table(size)[table])
        table[table == ord("ς")] = ord("σ")  # Capitals have no final sigma.
    return table


def _mark_typed_spaces(ops: ArrayOps, code_points: Array, entries: Array) -> Array:
    """Replace each space that is not between two letters by `characters.TYPED_SPACE`."""
    is_letter = has_flag(entries, characters.LETTER)
    is_between_letters = ops.shift_array(is_letter, -1, True) & ops.shift_array(is_letter, 1, True)
    is_typed_space = (code_points == ord(" ")) & ~is_between_letters
    return ops.where(is_typed_space, np.int32(ord(characters.TYPED_SPACE)), code_points)


def is_letter_source(source: str) -> bool:
    """Return whether `source` is one character outside ASCII, which is replaced inside words."""
    return len(source) == 1 and not source.isascii()


def _add_case_variants(targets: dict[str, str]) -> dict[str, str]:
    """Return `targets` with the capitalized and upper-case form of each lower-case source."""
    variants = dict(targets)
    for source, target in targets.items():
        if source.islower():
            variants.setdefault(_capitalize_first_letter(source), _capitalize_first_letter(target))
            variants.setdefault(source.upper(), target.upper())
    return variants


def _capitalize_first_letter(text: str) -> str:
    """Return `text` with its first letter, which may follow an apostrophe, in upper case."""
    index = next((index for index, character in enumerate(text) if character.isalpha()), 0)
    return text[:index] + text[index : index + 1].upper() + text[index + 1 :]


@dataclass(frozen=True)
class TextNormalizer:
    """Replaces words and phrases, then single letters, and then folds. False if it does nothing.

    It is written against `ArrayOps`, so an exported model computes the same strings.

    Attributes:
        folds: Members of `NORMALIZATION_NAMES`, in that order.
        replacements: (source, target) pairs. A source is a sequence of whole tokens, or a single
            character outside ASCII. One in lower case also matches with capitals, which it keeps.
        keeps_spacing: Whether spacing around punctuation is a typing habit. Such spaces are then
            written as `characters.TYPED_SPACE`, which the tokenizer does not remove.
    """

    folds: tuple[str, ...] = ()
    replacements: tuple[tuple[str, str], ...] = dataclasses.field(default=(), repr=False)
    keeps_spacing: bool = False

    def __bool__(self) -> bool:
        return bool(self.folds or self.replacements or self.keeps_spacing)

    def add_folds(self, folds: Iterable[str]) -> "TextNormalizer":
        """Return a normalizer that also applies `folds`."""
        selected_folds = {*self.folds, *folds}
        ordered_folds = tuple(fold for fold in NORMALIZATION_NAMES if fold in selected_folds)
        return dataclasses.replace(self, folds=ordered_folds)

    def format_summary(self) -> str:
        """Return a description for reports, such as "u_v, case, 120 replacements"."""
        count = len(self.replacements)
        table_summary = [f"{count:,} replacement{'s' if count > 1 else ''}"] if count else []
        return ", ".join([*self.folds, *table_summary]) or "none"

    def extend_rules(self, rules: TokenizerRules) -> TokenizerRules:
        """Return tokenizer rules that apply this normalizer before `rules`."""
        return dataclasses.replace(rules, normalizer=self) if self else rules

    @cached_property
    def _phrase_replacer(self) -> PhraseReplacer | None:
        targets = {
            source: target for source, target in self.replacements if not is_letter_source(source)
        }
        return PhraseReplacer(_add_case_variants(targets)) if targets else None

    @cached_property
    def _letter_replacer(self) -> LetterReplacer | None:
        letters = {
            source: target for source, target in self.replacements if is_letter_source(source)
        }
        variants = _add_case_variants(letters)
        # The upper case of "ß" is "SS", and that of "ı" is "I": neither is a letter source.
        targets = {source: variants[source] for source in filter(is_letter_source, variants)}
        return LetterReplacer(targets) if targets else None

    def normalize_batch(self, texts: Any, ops: ArrayOps = NUMPY_OPS) -> Any:
        """Normalize a list of strings, or a string tensor if `ops` is the TensorFlow backend.

        White space is kept. Characters are also unified as by `characters.FORMAT_3_RULES`.
        """
        code_points, splits = ops.decode_code_points(texts, FORMAT_3_RULES)
        build_table = functools.partial(characters.build_character_table, FORMAT_3_RULES)
        entries = ops.look_up(build_table, code_points)
        is_visible = ~has_flag(entries, DROPPED)
        code_points = ops.where(has_flag(entries, SPACE), code_points, entries & CODE_POINT_MASK)
        code_points, splits = tokenizer.filter_segments(ops, code_points, splits, is_visible)
        entries = ops.take_rows(entries, ops.nonzero(is_visible))
        if self.keeps_spacing:
            code_points = _mark_typed_spaces(ops, code_points, entries)
        if self._phrase_replacer:
            batch = tokenizer.find_tokens(ops, texts=texts, entries=entries, splits=splits)
            code_points, splits = self._phrase_replacer.replace_phrases(batch, code_points)
        if self._letter_replacer:
            code_points, splits = self._letter_replacer.replace_letters(code_points, splits, ops)
        code_points = ops.look_up(functools.partial(build_fold_table, self.folds), code_points)
        # `decode_code_points` appended a space to each text.
        is_appended_space = ops.build_mask(splits, ops.size(code_points) + 1)[1:]
        is_kept = (code_points != _DELETED) & ~is_appended_space
        return ops.encode_strings(*tokenizer.filter_segments(ops, code_points, splits, is_kept))

    def normalize_texts(self, texts: Iterable[str]) -> list[str]:
        """Return each of `texts` normalized, or unchanged if this normalizer does nothing."""
        if not self:
            return list(texts)
        batches = tokenizer.batch_texts(texts)
        return [text for batch in batches for text in self.normalize_batch(batch)]
