"""The options of `train` that start from an earlier run's config."""

import argparse
from pathlib import Path

from iliad_cls.config.overrides import prepare_overrides


def is_override(argument: str) -> bool:
    """Return whether `argument` is a Hydra override, and not an option."""
    return ("=" in argument and not argument.startswith("-")) or argument.startswith("~")


def insert_overrides(arguments: list[str], overrides: list[str]) -> list[str]:
    """Return `arguments` with `overrides` before the first one, as Hydra needs them contiguous."""
    indices = (index for index, argument in enumerate(arguments) if is_override(argument))
    first_index = next(indices, 0)
    return [*arguments[:first_index], *overrides, *arguments[first_index:]]


def _find_config_file(options: argparse.Namespace) -> Path | None:
    """Return the file that Hydra's own options name as the primary config, if it exists."""
    directory = options.config_path or options.config_dir
    if not directory:
        return None
    directory = Path(directory).expanduser()
    # Hydra would prefer the package's config.yaml to the one in a --config-dir.
    if not (options.config_path or options.config_name or directory.resolve().name == ".hydra"):
        return None
    file_name = (options.config_name or "config").removesuffix(".yaml") + ".yaml"
    return directory / file_name if (directory / file_name).is_file() else None


def expand_saved_config(arguments: list[str]) -> list[str]:
    """Replace `--from-run RUN`, or `--config-path RUN/.hydra`, with the equivalent overrides."""
    parser = argparse.ArgumentParser("iliad-cls train", add_help=False, allow_abbrev=False)
    parser.add_argument("--from-run")
    parser.add_argument("--config-path", "-cp")
    parser.add_argument("--config-name", "-cn")
    parser.add_argument("--config-dir", "-cd")
    # argparse would take Hydra's -c for an abbreviation of the options above.
    options, remaining = parser.parse_known_args(
        ["--cfg" if argument == "-c" else argument for argument in arguments]
    )
    config_file = _find_config_file(options)
    if options.from_run is None and not config_file:
        return arguments
    from iliad_cls.experiments import repetition

    saved = None
    if options.from_run is not None:
        saved = repetition.read_run_config(options.from_run)
    elif config_file:
        saved = repetition.read_config_file(config_file)
    if not saved:
        return arguments
    inherited = repetition.build_repeat_overrides(saved, list(filter(is_override, remaining)))
    if options.config_dir and (options.from_run or options.config_path):
        remaining += ["--config-dir", options.config_dir]
    return insert_overrides(remaining, prepare_overrides(inherited))
