"""Translating Hydra's and OmegaConf's exceptions into short messages."""

import contextlib
import difflib
import re
from collections.abc import Iterator

from hydra.errors import HydraException
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from iliad_cls.common.errors import UserError
from iliad_cls.config import schema

_GROUP_NAMES = ("data", "encoder", "model", "trainer", "experiment", "sweep")
_HYDRA_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra/launcher")
_HELP_HINT = "`train --help` lists the settings."


class InvalidKeyError(UserError):
    """An override names a key that the config lacks."""


def find_nearest_key(unknown_key: str) -> str:
    """Return the setting or config group whose name is most similar to `unknown_key`.

    The last component counts twice, so that `model.units` finds `model.lstm.units`.
    """

    def compute_similarity(key: str) -> float:
        pairs = ((unknown_key, key), (unknown_key.rpartition(".")[2], key.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    candidates = [*schema.get_declared_types(), *_GROUP_NAMES, *_HYDRA_KEYS]
    return max(candidates, key=compute_similarity)


def _find_unknown_key(error: BaseException) -> str | None:
    """Return the key that `error` reports as missing from the config, if that is its cause."""
    cause = error.__cause__ or error
    if isinstance(cause, ConfigAttributeError | ConfigKeyError):
        match = re.search(
            r"Could not override '([^']+)'|Error merging override \+*([^=]+)=", str(error)
        )
        key = (match[1] or match[2]) if match else cause.full_key
    else:
        match = re.match(r"Could not override '([^']+)'\. No match in the defaults", str(error))
        key = match[1] if match else None
    return key if key and key not in schema.get_declared_types() else None


@contextlib.contextmanager
def translate_hydra_errors() -> Iterator[None]:
    """Raise UserError in place of any Hydra or OmegaConf exception in the block."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} is not set: add {error.full_key}=...") from error
    except AssertionError as error:  # OmegaConf raises it for a key below a null.
        if "Unexpected type for root" not in str(error):
            raise
        raise InvalidKeyError(
            "An override names a branch that this model lacks. `train --cfg job` shows those that "
            "it has; choose another with model= or experiment=."
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        if unknown_key := _find_unknown_key(error):
            raise InvalidKeyError(
                f"Unknown key {unknown_key}. The nearest valid key is "
                f"{find_nearest_key(unknown_key)}. {_HELP_HINT}"
            ) from error
        lines = [str(error).split("\n\nConfig search path")[0].split("\nTo append")[0].strip()]
        if isinstance(error.__cause__, OmegaConfBaseException):
            lines.append(str(error.__cause__).splitlines()[0])
        raise UserError("\n".join([*lines, _HELP_HINT])) from error
