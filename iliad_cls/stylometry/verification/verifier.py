"""Authorship verification: did the author of some known texts write a questioned one?"""

import os
import warnings
from collections.abc import Iterable
from typing import Any

from iliad_cls.common import runtime
from iliad_cls.common.result_list import ResultList
from iliad_cls.data import inputs
from iliad_cls.data.normalization import load_normalizer
from iliad_cls.stylometry.verification.case_texts import CaseReader, QuestionedText
from iliad_cls.stylometry.verification.known_author import KnownAuthor, VerificationCase
from iliad_cls.stylometry.verification.prepared_reference import ReferenceCache
from iliad_cls.stylometry.verification.reference import (
    ReferenceCorpus,
    read_reference,
)


class Verifier:
    """Verifies authorship relative to a reference corpus, which it prepares once.

    Args:
        reference: Other people's texts: a directory of documents, a table's file, a DataFrame,
            or rows of the form `(text, author[, work])`.
        encoding: Of files without a byte-order mark.
        normalize: Differences to ignore in every text, as in `data.normalize`.
        replacements: Path of a two-column table, as in `data.replacements`.

    Attributes:
        notes: What was left out or changed in reading the reference.
    """

    def __init__(
        self,
        reference: Any,
        encoding: str = "utf-8",
        *,
        normalize: str | Iterable[str] | None = None,
        replacements: str | os.PathLike[str] | None = None,
    ) -> None:
        self._encoding = encoding
        self.normalizer = load_normalizer(normalize, replacements, encoding)
        corpus, name = read_reference(reference, encoding)
        self.notes = corpus.notes
        self.reference = ReferenceCorpus(corpus, name, self.normalizer)
        self._cache = ReferenceCache(self.reference)

    def verify_cases(
        self, known_works: list[str], questioned: list[QuestionedText], is_strict: bool
    ) -> list[VerificationCase]:
        """Return a case for each of `questioned`.

        Args:
            known_works: The distinct works of the known author.
            questioned: The texts to verify.
            is_strict: Whether to refuse a reference that holds a text of the case. Otherwise its
                authors who hold one are left out.
        """
        with runtime.limit_blas_threads():
            works = self.normalizer.normalize_texts(known_works)
            author = KnownAuthor(self._cache, works, is_strict)
            texts = self.normalizer.normalize_texts(text.text for text in questioned)
            return [
                author.verify_text(text, original.origin)
                for text, original in zip(texts, questioned, strict=True)
            ]

    def verify(self, known: Any, questioned: Any, *, group_by: str | None = None) -> ResultList:
        """Return the objects of `verify --format jsonl`, one for each questioned text.

        Args:
            known: One author's texts: a string or Path; a list, array, Series or mapping of
                those; or a table.
            questioned: In any of the same forms.
            group_by: A column of the questioned table. Rows that share its value are one text.
        """
        reader = CaseReader(self._encoding, inputs.emit_warning)
        known_works = reader.read_known(known)
        questioned_texts = reader.read_questioned(questioned, group_by)
        cases = self.verify_cases(known_works, questioned_texts, is_strict=False)
        for caution in dict.fromkeys(caution for case in cases for caution in case.cautions):
            warnings.warn(caution, stacklevel=2)
        return ResultList(case.result for case in cases)
