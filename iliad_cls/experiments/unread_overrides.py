"""Reporting overrides that nothing reads, for one run or for the points of a sweep."""

from collections.abc import Callable, Iterable

from iliad_cls.common.errors import print_message
from iliad_cls.config import unread
from iliad_cls.config.schema import Config
from iliad_cls.data.loading import Dataset
from iliad_cls.model import registry
from iliad_cls.trainer.ensemble_trainer import select_branches

_BRANCH_DEPENDENT_PREFIXES = (
    "encoder",
    "trainer.",
    *(f"model.{kind}." for kind in registry.BRANCH_KINDS),
)


def find_unread_on_corpus(
    config: Config, keys: Iterable[str], load_dataset: Callable[[], Dataset]
) -> dict[str, str]:
    """Return why nothing reads it, for each such key among `keys`.

    `load_dataset` is called only if `model.choose` makes the answer depend on the corpus.
    """
    keys = list(keys)
    reasons = unread.find_unread_keys(config, keys)
    open_keys = [
        key for key in keys if key not in reasons and key.startswith(_BRANCH_DEPENDENT_PREFIXES)
    ]
    if open_keys and config.model.choose:
        trained = select_branches(config.model, config.trainer, load_dataset().corpus_size)
        reasons |= unread.find_unread_keys(config, open_keys, trained)
    return reasons


def print_unread_warnings(reasons: dict[str, str]) -> None:
    """Print a warning for each unread key in `reasons`."""
    for key, reason in reasons.items():
        print_message(unread.format_unread_warning(key, reason))
