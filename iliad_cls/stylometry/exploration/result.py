"""The result of `explore`: its tables, figures and output directory."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iliad_cls.common import result_list
from iliad_cls.common.errors import format_truncated_list
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.experiments import provenance
from iliad_cls.report import corpus_figures, figure, pages, spreadsheet
from iliad_cls.stylometry.exploration import delta
from iliad_cls.stylometry.exploration.classification import (
    AuthorDistance,
    ClassifiedText,
    DeltaClassifier,
    count_correct_results,
)
from iliad_cls.stylometry.exploration.corpus import CountedCorpus
from iliad_cls.stylometry.exploration.options import ExplorationOptions
from iliad_cls.stylometry.exploration.word_counts import ZetaWords

_NEIGHBOUR_COUNT = 3
_FIGURE_FORMATS = ("svg", "pdf", "png")
_CLASSIFICATION_FILE = "classification.csv"
_NEAREST_AUTHORS_FILE = "nearest_authors.csv"
_MAX_PNG_PIXELS = 25_000_000  # bounds the memory for the dendrogram of many texts


class Table(dict[str, dict[str, float]]):
    """A labelled matrix, indexed as `table[row][column]`; `array` holds the same values."""

    def __init__(self, rows: Sequence[str], columns: Sequence[str], values: np.ndarray) -> None:
        super().__init__()
        self.rows = list(rows)
        self.columns = list(columns)
        self.array = values
        for row, row_values in zip(rows, values.tolist(), strict=True):
            self[row] = dict(zip(columns, row_values, strict=True))

    def to_frame(self) -> Any:
        """Return the table as a pandas DataFrame."""
        return result_list.import_pandas().DataFrame(self.array, self.rows, self.columns)

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()

    def format_csv(self, index_header: str) -> str:
        """Return the table as CSV, with `index_header` above the row names."""
        named_rows = zip(self.rows, self.array.tolist(), strict=True)
        body = [[name, *values] for name, values in named_rows]
        return spreadsheet.format_file([[index_header, *self.columns], *body])


class Exploration:
    """Word frequencies, distances, clusters and principal components of a set of texts.

    Attributes:
        names: The name of each text or sample.
        authors: The author of each, or "" if unknown.
        words: The selected words or n-grams, most frequent first or in the word list's order.
        proper_names: The words that `no_names` excluded, most frequent first.
        frequencies: Relative frequencies, shape [text_count, word_count].
        distances: Delta distances, shape [text_count, text_count].
        loadings: Correlations with the principal components, shape [word_count, 2].
        notes: Messages about skipped input and missing fonts.
    """

    def __init__(self, corpus: CountedCorpus, options: ExplorationOptions) -> None:
        self.options = options
        self.notes = corpus.notes
        self.names = corpus.word_counts.names
        self.authors = corpus.word_counts.authors
        self.words = corpus.features
        self.proper_names = corpus.proper_names
        self._word_counts = corpus.word_counts
        self._normalization_summary = corpus.normalization_summary
        frequencies = corpus.frequencies
        distances = delta.compute_distances(frequencies, options.distance)
        self._classifier = DeltaClassifier(corpus.word_counts, distances)
        self._components = delta.compute_principal_components(frequencies)
        self.frequencies = Table(self.names, self.words, frequencies)
        self.distances = Table(self.names, self.names, distances)
        self.loadings = Table(self.words, ["component 1", "component 2"], self._components.loadings)
        empty_names = [self.names[index] for index in np.flatnonzero(~frequencies.any(axis=1))]
        if empty_names:
            self.notes.append(
                f"These texts have none of the selected {options.feature_name}, so their "
                f"distances mean nothing: {format_truncated_list(empty_names)}."
            )
        if not figure.has_glyphs("".join(self.names + self.words)):
            self.notes.append(
                "No installed font has all the letters: install Noto Sans for that script, for "
                "PDF and PNG."
            )

    @cached_property
    def neighbours(self) -> dict[str, list[tuple[str, float]]]:
        """Each text's nearest neighbours as (name, distance), nearest first."""
        neighbours = {}
        for index, distances in enumerate(self.distances.array):
            ranking = np.argsort(distances, kind="stable")
            nearest = ranking[ranking != index][:_NEIGHBOUR_COUNT]
            neighbours[self.names[index]] = [
                (self.names[other], float(distances[other])) for other in nearest
            ]
        return neighbours

    @cached_property
    def classification(self) -> list[ClassifiedText]:
        """The leave-one-out Delta classification of each labelled text."""
        return self._classifier.classify_labelled_texts()

    @property
    def accuracy(self) -> float | None:
        """The accuracy of `classification` on texts whose author has another; None if none has."""
        correct_count, scored_count = count_correct_results(self.classification)
        return correct_count / scored_count if scored_count else None

    @cached_property
    def nearest_authors(self) -> dict[str, list[AuthorDistance]]:
        """For each unlabelled text, all the authors by Delta distance, nearest first."""
        return self._classifier.rank_authors_of_unlabelled_texts()

    @cached_property
    def zeta(self) -> dict[str, ZetaWords]:
        """Each author's preferred and avoided words, by Craig's Zeta."""
        return self._word_counts.compute_zeta()

    @cached_property
    def figures(self) -> dict[str, figure.Figure]:
        """The figures by name. Each displays in a notebook; `.drawing` is Matplotlib's."""
        distance_title = delta.DISTANCE_TITLES[self.options.distance]
        feature_name = self.options.feature_name
        ward_root = delta.cluster_texts(self.distances.array)[-1]
        consensus_root, word_counts = delta.build_consensus_tree(
            self.frequencies.array, self.options.distance
        )
        consensus_title = (
            f"Consensus of {len(word_counts)} trees, {word_counts[0]:,} to {word_counts[-1]:,} "
            f"{feature_name} (support, %)"
        )
        return {
            "dendrogram": corpus_figures.plot_dendrogram(
                ward_root,
                self.names,
                self.authors,
                f"{distance_title}, {len(self.words):,} {feature_name}",
                "distance, by Ward's linkage",
            ),
            "consensus": corpus_figures.plot_dendrogram(
                consensus_root, self.names, self.authors, consensus_title, ""
            ),
            "pca": corpus_figures.plot_principal_components(
                self._components, self.names, self.authors, self.words, feature_name=feature_name
            ),
        }

    def _format_tables(self) -> dict[str, str]:
        """Return the contents of each CSV file, by file name."""
        tables = {
            "frequencies.csv": self.frequencies.format_csv("text"),
            "distances.csv": self.distances.format_csv("text"),
            "loadings.csv": self.loadings.format_csv("word"),
        }
        if self.classification:
            rows = [ClassifiedText._fields, *self.classification]
            tables[_CLASSIFICATION_FILE] = spreadsheet.format_file(rows)
        if self.nearest_authors:
            ranked_rows = [
                (name, rank, *candidate)
                for name, ranking in self.nearest_authors.items()
                for rank, candidate in enumerate(ranking, 1)
            ]
            header = ("text", "rank", *AuthorDistance._fields)
            tables[_NEAREST_AUTHORS_FILE] = spreadsheet.format_file([header, *ranked_rows])
        return tables

    def save(self, output_directory: str | Path, command: str = "iliad_cls.explore(...)") -> Path:
        """Write the tables, the figures and `index.html`, and return the path of that page.

        Args:
            output_directory: The destination, created if missing.
            command: The command line to show on the page.

        Raises:
            UserError: A file of the user's would be overwritten. Nothing is written then.
        """
        directory = Path(output_directory).expanduser()
        directory.mkdir(parents=True, exist_ok=True)
        registry = OutputRegistry(directory)
        tables = self._format_tables()
        figure_files = [f"{name}.{suffix}" for name in self.figures for suffix in _FIGURE_FORMATS]
        for file_name in ["index.html", *figure_files, *tables]:
            registry.check_writable_path(file_name)
        for file_name in {_CLASSIFICATION_FILE, _NEAREST_AUTHORS_FILE} - tables.keys():
            registry.remove_files(file_name)  # from an earlier corpus
        for file_name, content in tables.items():
            registry.write_text(file_name, content)
        for name, plot in self.figures.items():
            square_inches = plot.drawing.get_size_inches().prod()
            dpi = min(figure.PNG_DPI, int((_MAX_PNG_PIXELS / square_inches) ** 0.5))
            registry.write_text(f"{name}.svg", plot.svg)
            registry.write_bytes(f"{name}.pdf", plot.pdf)
            registry.write_bytes(f"{name}.png", plot.rasterize_pdf(dpi))
        correct_count, scored_count = count_correct_results(self.classification)
        page = pages.render_page(
            "exploration.html",
            "explore",
            title="The corpus",
            exploration=self,
            distance_name=delta.DISTANCE_TITLES[self.options.distance],
            normalization=self._normalization_summary,
            correct_count=correct_count,
            scored_count=scored_count,
            command_line=command,
            program=provenance.get_program_version(),
            lengths=[len(ids) for ids in self._word_counts.word_ids],
        )
        return registry.write_bytes("index.html", page)
