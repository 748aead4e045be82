"""The steps between reading a corpus and splitting it, which `check` and `train` share."""

import dataclasses
from collections.abc import Iterable

from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.corpus import checks, editions, numbered_works
from iliad_cls.data.corpus.examples import Corpus
from iliad_cls.data.normalization import load_normalizer


def _replace_texts(corpus: Corpus, texts: Iterable[str]) -> Corpus:
    """Return `corpus` with other `texts`. The two share their list of notes."""
    examples = [
        example._replace(text=text) for example, text in zip(corpus.examples, texts, strict=True)
    ]
    return dataclasses.replace(corpus, examples=examples)


def _list_example_keys(corpus: Corpus) -> list[tuple[str, str, int]]:
    """Return what identifies each example, and is not changed by splitting."""
    return [(example.text, example.author, example.position) for example in corpus.examples]


class PreparedCorpus:
    """A checked corpus, and the normalization of it and of the texts that go with it.

    Args:
        corpus: The examples as they were read.
        config: The data settings.
        legacy_rules: Whether to merge no works and fold no orthography, as in formats 1 and 2.

    Attributes:
        corpus: The same texts, with the numbered parts of a work merged.
        edition: The normalizer, and the verdicts to withhold.
        findings: The results of the corpus checks.

    Raises:
        UserError: `config.replacements` is invalid.
    """

    def __init__(self, corpus: Corpus, config: DataConfig, *, legacy_rules: bool = False) -> None:
        normalizer = load_normalizer(config.normalize, config.replacements, config.encoding)
        self.corpus = corpus if legacy_rules else numbered_works.merge_numbered_works(corpus)
        self.edition = editions.examine_edition(
            self.corpus, normalizer, config.keep_orthography or legacy_rules
        )
        if legacy_rules:
            self.edition = dataclasses.replace(self.edition, normalizer=normalizer)
        self.findings = checks.check_corpus(self.corpus, self.edition)
        self._original_texts: dict[tuple[str, str, int], str] = {}

    def normalize_corpus(self, corpus: Corpus) -> Corpus:
        """Return `corpus`, which may be a test set or a reference, as a model is trained on it."""
        if not self.edition.normalizer:
            return corpus
        normalized = _replace_texts(corpus, self.edition.normalizer.normalize_texts(corpus.texts))
        self._original_texts.update(zip(_list_example_keys(normalized), corpus.texts, strict=True))
        return normalized

    def restore_corpus(self, corpus: Corpus) -> Corpus:
        """Return `corpus`, of examples from `normalize_corpus`, with their original texts."""
        if not self.edition.normalizer:
            return corpus
        texts = [self._original_texts[key] for key in _list_example_keys(corpus)]
        return _replace_texts(corpus, texts)
