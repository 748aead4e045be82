"""`export`: write a saved model for serving."""

import argparse
from pathlib import Path

import iliad_cls
from iliad_cls.cli import arguments, output
from iliad_cls.common.errors import UserError


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `export` to `parser`."""
    arguments.add_run_argument(parser)
    parser.add_argument(
        "directory",
        metavar="DIR|FILE.keras",
        help="an empty or new directory for the whole model as a SavedModel, or a new file for "
        "one network as a Keras model",
    )
    parser.add_argument(
        "--network", metavar="NAME", help="the branch to write to FILE.keras (default: lstm)"
    )


def run_export(options: argparse.Namespace) -> None:
    """Export the model in `options.run` as a SavedModel, or its network as a `.keras` file."""
    from iliad_cls.common import runtime

    output_path = Path(options.directory).expanduser()
    is_keras_file = output_path.suffix == ".keras"
    if options.network and not is_keras_file:
        raise UserError("--network selects the network of a FILE.keras; a SavedModel has them all.")
    model = iliad_cls.load(options.run)
    runtime.import_tensorflow()
    from iliad_cls.inference import export, keras_model

    if is_keras_file:
        keras_model.save_keras_model(model, output_path, options.network)
    else:
        export.export_saved_model(model, output_path)
    output.print_line(options.directory)
