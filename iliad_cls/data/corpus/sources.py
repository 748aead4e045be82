"""Reading a labelled corpus from a directory, a table, TensorFlow Datasets or the built-in data."""

import dataclasses
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from iliad_cls.common import limits, runtime
from iliad_cls.common.errors import UserError, format_truncated_list
from iliad_cls.config.settings.data import DataConfig
from iliad_cls.data.corpus import (
    author_labels,
    author_names,
    directory_corpus,
    duplicates,
    table_corpus,
)
from iliad_cls.data.corpus.examples import Corpus
from iliad_cls.data.corpus.iliad import read_iliad
from iliad_cls.data.readers import formats, path_columns, rows

DEMO_DIRECTORY = Path(__file__).parent / "demo"
_MAX_REFERENCE_OVERLAP = 0.02  # fraction of reference texts; allows for quotations


class HeldOutSets(NamedTuple):
    """The validation and test sets that come with a corpus, where it has them."""

    validation_set: Corpus | None
    test_set: Corpus | None


def _read_separate_corpus(config: DataConfig, path_name: str, *, legacy_rules: bool) -> Corpus:
    """Read a file as a table, and a directory in the corpus's layout or else as documents."""
    if Path(path_name).expanduser().is_file():
        layout = "table"
    elif config.name in ("table", "tfds"):
        layout = "documents"
    else:
        layout = config.name
    config = dataclasses.replace(config, name=layout)
    return read_corpus(config, path_name, legacy_rules=legacy_rules)


def read_reference(config: DataConfig, corpus: Corpus, *, legacy_rules: bool = False) -> Corpus:
    """Read `config.reference`, texts by other authors, and append its notes to `corpus`.

    A file is read as a table. A directory has the layout of the corpus or, if that is a table,
    the documents layout.

    Raises:
        UserError: The reference shares authors or text with `corpus`.
    """
    path = Path(str(config.reference)).expanduser()
    reference = _read_separate_corpus(config, str(path), legacy_rules=legacy_rules)
    reference = canonicalize_authors(reference, corpus.authors)
    shared_authors = sorted(set(reference.authors) & set(corpus.authors))
    if shared_authors:
        raise UserError(
            f"{path} has text by {format_truncated_list(shared_authors)}, as the corpus does. "
            "data.reference is for other people's texts: remove those."
        )
    hash_index = duplicates.build_hash_index(corpus.texts, corpus.text_hashes)
    is_seen = duplicates.mark_seen_texts(reference.texts, hash_index)
    if is_seen.mean() > _MAX_REFERENCE_OVERLAP:
        raise UserError(
            f"{path} repeats text of the corpus, in {reference.examples[is_seen.argmax()].work}. "
            "data.reference is for other people's texts: remove it."
        )
    corpus.notes += reference.notes
    return reference


def _drop_authors(corpus: Corpus, labels: set[str], note: str) -> Corpus:
    """Return `corpus` without the examples that have one of `labels`, and with `note` first."""
    examples = [example for example in corpus.examples if example.author not in labels]
    return dataclasses.replace(corpus, examples=examples, notes=[note, *corpus.notes])


def _validate_authors(corpus: Corpus, source: object, *, legacy_rules: bool) -> Corpus:
    """Drop labels that are not one person; raise if no or too many authors remain."""
    placeholders = set(filter(author_labels.is_unknown_author_label, corpus.authors))
    if placeholders:
        note = author_labels.format_unknown_label_note(source, placeholders)
        corpus = _drop_authors(corpus, placeholders, note)
    non_person_labels = author_labels.find_non_person_labels(
        corpus.authors, are_class_names=corpus.has_class_names
    )
    if non_person_labels and not legacy_rules:
        example_counts = Counter(example.author for example in corpus.examples)
        descriptions = [
            f"{label} ({example_counts[label]:,} examples)" for label in sorted(non_person_labels)
        ]
        note = (
            f"{source}: left out labels that are not one person: "
            f"{format_truncated_list(descriptions)}. To keep one as a class, rename it."
        )
        corpus = _drop_authors(corpus, non_person_labels, note)
    if not corpus.examples:
        details = " ".join(corpus.notes[:2]) or "Add some."
        raise UserError(f"{source} holds no labelled text. {details}")
    if len(corpus.authors) > limits.MAX_AUTHORS:
        raise UserError(
            f"{source} has {len(corpus.authors):,} authors, more than the limit of "
            f"{limits.MAX_AUTHORS:,}. Check the author labels, or keep fewer authors."
        )
    return corpus


def build_corpus_from_table(
    table: Any, config: DataConfig, source: str = "The table", *, legacy_rules: bool = False
) -> Corpus:
    """Build a corpus from a DataFrame or iterable of rows, called `source` in messages."""
    columns = table_corpus.get_required_columns(config)
    table_rows = path_columns.link_text_column(
        rows.iterate_table_rows(table, columns, source),
        config.text_column,
        path_columns.PathResolver(None, formats.DOCUMENT_SUFFIXES),
    )
    corpus = table_corpus.build_corpus_from_rows(
        source, config, table_rows, notes=[], legacy_rules=legacy_rules
    )
    return _validate_authors(corpus, source, legacy_rules=legacy_rules)


def _read_tfds_split(config: DataConfig, role: str) -> Corpus | None:
    """Read the "train", "validation" or "test" split of `config.dataset`, if it has labels."""
    if not config.dataset:
        raise UserError("data=tfds needs a dataset: add data.dataset=NAME_OR_DIRECTORY.")
    runtime.import_tensorflow()
    from iliad_cls.data.corpus import tfds_corpus

    corpus = tfds_corpus.read_split(config, role)
    return corpus and _validate_authors(corpus, config.dataset, legacy_rules=False)


def read_corpus(
    config: DataConfig, path: str | None = None, *, legacy_rules: bool = False
) -> Corpus:
    """Read the corpus that `config` describes, or the one at `path` in the same layout.

    `legacy_rules` keeps quoted text and labels that are not one person, as they were kept when
    the models of storage formats 1 and 2 were trained.
    """
    if config.name == "iliad" and not path:
        return read_iliad(str(config.url))
    if config.name == "tfds":
        if path:
            return _read_separate_corpus(config, path, legacy_rules=legacy_rules)
        corpus = _read_tfds_split(config, "train")
        if not corpus:
            raise UserError(f"{config.dataset} has no labelled train split. Choose another.")
        return corpus
    source = Path(path or config.path or DEMO_DIRECTORY).expanduser()
    if not source.exists():
        raise UserError(
            f"{source} does not exist. Check the path; the working directory is {Path.cwd()}."
        )
    read_source = (
        table_corpus.read_table if config.name == "table" else directory_corpus.read_directory
    )
    corpus = read_source(source, config, legacy_rules=legacy_rules)
    if source == DEMO_DIRECTORY:
        corpus.notes = ["The demo corpus is model-written, in three invented styles."]
    return _validate_authors(corpus, source, legacy_rules=legacy_rules)


def _read_held_out_set(
    config: DataConfig, role: str, path: str | None, *, legacy_rules: bool
) -> Corpus | None:
    if path:
        return read_corpus(config, path, legacy_rules=legacy_rules)
    return _read_tfds_split(config, role) if config.name == "tfds" else None


def read_held_out_sets(
    config: DataConfig, corpus: Corpus, *, legacy_rules: bool = False
) -> HeldOutSets:
    """Read `config.validation_path` and `config.test_path`, or else a TFDS dataset's splits.

    Author names are spelled as in `corpus`. Cross-validation replaces a TFDS validation split.
    """
    is_cross_validated = (config.folds or 1) > 1
    if is_cross_validated and config.validation_path:
        raise UserError(
            f"data.validation_path is a single validation set, but data.folds={config.folds} asks "
            "for cross-validation. Give only one of them."
        )
    validation_set = None
    if not is_cross_validated:
        validation_set = _read_held_out_set(
            config, "validation", config.validation_path, legacy_rules=legacy_rules
        )
    test_set = _read_held_out_set(config, "test", config.test_path, legacy_rules=legacy_rules)
    return HeldOutSets(
        validation_set=validation_set and canonicalize_authors(validation_set, corpus.authors),
        test_set=test_set and canonicalize_authors(test_set, corpus.authors),
    )


def read_evaluation_corpus(config: DataConfig, *, legacy_rules: bool = False) -> Corpus:
    """Read `config.test_path`, or else a TFDS dataset's test split, or else the whole corpus."""
    test_set = _read_held_out_set(config, "test", config.test_path, legacy_rules=legacy_rules)
    return test_set or read_corpus(config, legacy_rules=legacy_rules)


def canonicalize_authors(corpus: Corpus, authors: list[str]) -> Corpus:
    """Return `corpus` with each author name replaced by its equivalent in `authors`, if any."""
    canonicalize_name = author_names.NameCanonicalizer(authors)
    if all(canonicalize_name(author) == author for author in corpus.authors):
        return corpus
    examples = [
        example._replace(author=canonicalize_name(example.author)) for example in corpus.examples
    ]
    return dataclasses.replace(corpus, examples=examples)
