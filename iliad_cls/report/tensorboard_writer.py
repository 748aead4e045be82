"""Everything that a run writes for TensorBoard."""

import io
import json
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from omegaconf import OmegaConf
from tensorboard.compat.proto import graph_pb2
from tensorboard.plugins.image import metadata as image_metadata
from tensorboard.plugins.pr_curve import metadata as pr_metadata

from iliad_cls.common import metrics
from iliad_cls.common.history import EpochRecord
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.model.ensemble import BranchEnsemble
from iliad_cls.report import hparams, model_graph
from iliad_cls.report.events import EventFileWriter, format_code_block
from iliad_cls.report.figure import Figure
from iliad_cls.report.run_results import RunResults

_MAX_PROJECTED_TOKENS = 3_000  # Keeps the projector responsive.
_MAX_HISTOGRAM_VALUES = 20_000  # Larger weight arrays are subsampled.
_THRESHOLD_COUNT = 101  # Precision-recall thresholds in steps of 0.01.
_IMAGE_NAMES = ("confusion_matrix", "reliability")
_IMAGE_DPI = 120


class TensorBoardWriter:
    """Logs one run to the directory of `registry`; `varied` lists the swept config keys."""

    def __init__(self, registry: OutputRegistry, config: dict[str, Any], varied: list[str]) -> None:
        self._varied_keys = varied
        self._registry = registry
        self._config = config
        self._events = EventFileWriter(registry)
        self._events_by_split: dict[str, EventFileWriter] = {}
        self._events.add_text("config", OmegaConf.to_yaml(config))
        self._events.flush()

    def log_epoch(self, epoch: EpochRecord, weights: dict[str, np.ndarray]) -> None:
        """Log an epoch's scalars, its per-step series and a histogram of each of `weights`."""
        for key, value in epoch.scalars.items():
            self._events.add_scalar(f"{epoch.name}/{key}", value, epoch.number)
        for key, points in epoch.steps.items():
            for step, value in points:
                self._events.add_scalar(f"{epoch.name}_by_step/{key}", value, step)
        for name, values in weights.items():
            sample = values.ravel()[:: 1 + values.size // _MAX_HISTOGRAM_VALUES]
            self._events.add_histogram(f"{epoch.name}_weights/{name}", sample, epoch.number)
        self._events.flush()
        if epoch.planned_epoch_count and "train_loss" in epoch.scalars:
            self._log_split_curves(epoch)

    def _log_split_curves(self, epoch: EpochRecord) -> None:
        """Log `epoch` under one tag in `train/` and `validation/`, which shares one chart."""
        for split_name in ("train", "validation"):
            if f"{split_name}_loss" not in epoch.scalars:
                continue
            if split_name not in self._events_by_split:
                self._events_by_split[split_name] = EventFileWriter(self._registry, split_name)
            events = self._events_by_split[split_name]
            for metric in ("loss", "accuracy"):
                value = epoch.scalars[f"{split_name}_{metric}"]
                events.add_scalar(f"{epoch.name}/epoch_{metric}", value, epoch.number)
            events.flush()

    def log_graphs(self, ensemble: BranchEnsemble) -> None:
        """Log the layer graph of each network in `ensemble`."""
        networks = {
            name: branch
            for name, branch in ensemble.branches.items()
            if hasattr(branch, "get_keras_model")
        }
        graph_def = graph_pb2.GraphDef()
        for name, branch in networks.items():
            with warnings.catch_warnings(action="ignore"):  # The model is only inspected.
                architecture = json.loads(branch.get_keras_model().to_json())
            # TensorBoard draws a scope collapsed, so a single network gets none.
            prefix = f"{name}/" if len(networks) > 1 else ""
            model_graph.add_model_nodes(graph_def, prefix, architecture)
        if graph_def.node:
            self._events.add_graph(graph_def)
            self._events.flush()

    def log_trial(self, status: str, seconds: float, validation: Mapping[str, Any]) -> None:
        """Log the run's HParams row; scores absent from `validation` are NaN."""
        scores = [
            validation.get("accuracy", math.nan),
            validation.get("log_loss", math.nan),
            seconds,
        ]
        hparams.write_hparams(
            self._events,
            config=self._config,
            status=status,
            run_directory=self._registry.directory,
            scores=scores,
            varied_keys=self._varied_keys,
        )
        self._events.flush()

    def log_results(self, results: RunResults, branches: BranchEnsemble) -> None:
        """Log final scores, precision-recall curves, highest-confidence errors and embeddings."""
        events = self._events
        split_name, predictions = results.headline_predictions
        for name in ("validation", "test"):
            scores = results.metrics[name]
            if scores:
                for metric in ("accuracy", "macro_f1", "log_loss", "ece"):
                    events.add_scalar(f"final/{name}_{metric}", scores[metric])
        for name, accuracy in results.validation.branch_accuracies.items():
            events.add_scalar(f"{name}/validation_accuracy_alone", accuracy)
        labels = results.get_labels(predictions)
        for author_index, author in enumerate(results.authors):
            curve = metrics.compute_precision_recall_curve(
                predictions.probabilities[:, author_index], labels == author_index, _THRESHOLD_COUNT
            )
            curve_metadata = pr_metadata.create_summary_metadata(None, "", _THRESHOLD_COUNT)
            events.add_tensor(f"{split_name}_pr/{author}", curve, curve_metadata)
        error_report = "\n\n".join(
            f"{author}, predicted {predicted} ({confidence:.0%}):\n{text}"
            for text, author, predicted, confidence, _ in results.find_highest_confidence_errors()
        )
        events.add_text(f"{split_name}/most_confident_mistakes", error_report or "None.")
        events.flush()
        self._write_projector_files(branches)

    def log_figures(self, results: RunResults, figures: dict[str, Figure]) -> None:
        """Log the confusion matrix and the reliability diagram from `figures` as images."""
        split_name, _ = results.headline_predictions
        numbered_authors = (f"{index} {author}" for index, author in enumerate(results.authors, 1))
        legend = format_code_block("\n".join(numbered_authors))
        for name, description in zip(_IMAGE_NAMES, (legend, ""), strict=True):
            figure = figures[name]
            size = [b"%d" % (side * _IMAGE_DPI) for side in figure.drawing.get_size_inches()]
            metadata = image_metadata.create_summary_metadata(None, description)
            image = figure.rasterize_pdf(_IMAGE_DPI)
            self._events.add_tensor(f"{split_name}/{name}", [*size, image], metadata)
        self._events.flush()

    def _write_projector_files(self, branches: BranchEnsemble) -> None:
        """Write each branch's token embedding as TSV files for the embedding projector."""
        config = ""
        for name, branch in branches.branches.items():
            embedding = branch.get_embedding()
            if not embedding:
                continue
            labels = embedding[0][:_MAX_PROJECTED_TOKENS]
            vectors = io.StringIO()
            np.savetxt(vectors, embedding[1][: len(labels)], "%.4f", "\t")
            paths = [f"projector/{name}_{contents}.tsv" for contents in ("vectors", "tokens")]
            self._registry.write_text(paths[0], vectors.getvalue())
            # The projector skips blank lines, which would shift every later label.
            lines = (f"{' '.join(label.split()) or ascii(label)}\n" for label in labels)
            self._registry.write_text(paths[1], "".join(lines))
            entry = 'embeddings {{ tensor_name: "{}" tensor_path: "{}" metadata_path: "{}" }}\n'
            config += entry.format(name, *paths)
        if config:
            self._registry.write_text("projector_config.pbtxt", config)
