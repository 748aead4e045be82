"""The command line's entry point and its table of commands.

Only the requested command's module is imported. It defines `add_COMMAND_arguments(parser)` and
`run_COMMAND(options)`, and imports the library inside its functions so that `--help` stays fast.
"""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from iliad_cls.common import interrupts, startup
from iliad_cls.common.errors import (
    UserError,
    escape_control_characters,
    format_error,
    print_message,
)


class _Command(NamedTuple):
    """A command's module in `iliad_cls.cli`, and its one-line help."""

    module_name: str
    summary: str


_COMMANDS = {
    "train": _Command("train", "train one model, or with -m a grid or hyperparameter search"),
    "predict": _Command("inference", "predict the author of a text"),
    "explain": _Command("inference", "write an HTML page that explains a prediction"),
    "verify": _Command("verify", "test whether the author of known texts wrote another"),
    "explore": _Command("explore", "cluster and plot a corpus by its most frequent words"),
    "export": _Command("export", "write a TensorFlow SavedModel, or a network as a .keras file"),
    "encode": _Command("encode", "print a text's tokens and ids"),
    "evaluate": _Command("evaluate", "score a saved model on a labelled corpus"),
    "check": _Command("corpus", "describe a corpus and its problems, without training"),
    "runs": _Command("experiments", "rank the runs in a directory"),
    "compare": _Command("experiments", "test whether two runs differ significantly"),
    "board": _Command("experiments", "start TensorBoard on localhost"),
}


class _EscapingParser(argparse.ArgumentParser):
    """Escapes control characters in the arguments that an error message quotes."""

    def error(self, message: str) -> NoReturn:
        super().error(escape_control_characters(message))


def _build_parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the top-level parser, and each command's parser by name, without its arguments."""
    parser = _EscapingParser(
        prog="iliad-cls",
        description="Train authorship classifiers, and attribute texts to authors.",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        subparsers.add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
    return parser, dict(subparsers.choices)


def _dispatch_command(arguments: list[str]) -> None:
    """Parse `arguments` and call `run_COMMAND` in the command's module."""
    parser, command_parsers = _build_parsers()
    if not arguments or arguments[0] not in command_parsers:
        parser.parse_args(arguments or ["--help"])  # Prints the help or an error, and exits.
    command_name, *remaining_arguments = arguments
    module = importlib.import_module(f"iliad_cls.cli.{_COMMANDS[command_name].module_name}")
    if command_name == "train":  # Hydra parses its arguments.
        options = argparse.Namespace(arguments=remaining_arguments)
    else:
        command_parser = command_parsers[command_name]
        getattr(module, f"add_{command_name}_arguments")(command_parser)
        options = command_parser.parse_intermixed_args(
            remaining_arguments, argparse.Namespace(command_arguments=arguments)
        )
    getattr(module, f"run_{command_name}")(options)


def run_command(arguments: Sequence[str]) -> int:
    """Run the command in `arguments`, which exclude the program name, and return its exit code."""
    try:
        with interrupts.guard_interrupt():
            _dispatch_command(list(arguments))
        sys.stdout.flush()
    except BrokenPipeError:  # The consumer, such as `head`, has closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (UserError, OSError, MemoryError) as error:
        print_message(f"error: {format_error(error)}")
        return 1
    return 0


def main() -> None:
    """Configure this process, run the command in `sys.argv`, and exit with its exit code."""
    startup.enable_optimizations()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    exit_code = run_command(sys.argv[1:])
    gc.freeze()  # Skips a final collection over TensorFlow's objects.
    sys.exit(exit_code)
