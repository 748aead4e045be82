"""Writing everything that a finished run reports: files, figures, the page and TensorBoard."""

from collections.abc import Callable, Sequence

from iliad_cls.common.history import EpochRecord
from iliad_cls.common.output_registry import OutputRegistry
from iliad_cls.model.classifier import Classifier
from iliad_cls.report import run_page
from iliad_cls.report.figure import warn_on_failure
from iliad_cls.report.run_results import RunResults
from iliad_cls.report.tensorboard_writer import TensorBoardWriter


def write_run_outputs(
    results: RunResults,
    model: Classifier,
    *,
    registry: OutputRegistry,
    tensorboard_writer: TensorBoardWriter,
    epochs: Sequence[EpochRecord],
    notes: Sequence[str],
    on_message: Callable[[str], None],
) -> None:
    """Write the outputs of `results`. A failure to draw or render gives only a warning.

    Args:
        results: The held-out predictions and their metrics.
        model: The trained model.
        registry: The run directory.
        tensorboard_writer: The run's TensorBoard log.
        epochs: The training history.
        notes: The messages from training, which the page repeats.
        on_message: Receives each warning.
    """
    training_notes = list(notes)  # `on_message` may append to `notes`.
    results.write_files(registry)
    tensorboard_writer.log_results(results, model.ensemble)
    with warn_on_failure("the TensorBoard graph", on_message):
        tensorboard_writer.log_graphs(model.ensemble)
    with warn_on_failure("the report", on_message):
        figures = run_page.draw_figures(results, epochs)
        run_page.write_figures(registry, figures, on_message)
        with warn_on_failure("the TensorBoard images", on_message):
            tensorboard_writer.log_figures(results, figures)
        run_page.write_run_page(registry, results, figures, model.word_statistics, training_notes)
