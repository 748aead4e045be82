"""Recognition of author labels that do not stand for one person."""

import re
from collections.abc import Collection

from iliad_cls.common.errors import format_truncated_list

_UNKNOWN_AUTHOR_LABEL = re.compile(
    r"(?:unknown|disputed|questioned|anon(?:ymous)?|unattributed|unlabell?ed|doubtful|dubia|"
    r"incerta)s?"
    r"(?:[ _-]?(?:texts?|works?|papers?|doc(?:ument)?s?|authors?|\d+))?",
    re.I,
)
# Matched after brackets, underscores and final full stops have been removed.
_COLLECTIVE_LABEL = re.compile(
    r"(?:u/)?(?:deleted|removed|redacted|suspended)(?: ?(?:user|account)(?: ?[\da-f]+)?)?"
    r"|(?:account|user) (?:deleted|removed)|(?:facebook|instagram) user"
    r"|(?:various|multiple|several|mixed|misc(?:ellaneous)?|joint|co)[ -]?(?:author|writer|hand)s"
    r"|various|multiple|several|mixed|misc(?:ellaneous)?|others?|joint|collab(?:oration|orative)?"
    r"|vv\.? ?aa|aa\.? ?vv|unk|uncertain|unidentified|unsigned|no author|author unknown"
    r"|unknown (?:user|sender)|anonym[eo]?|anónimo|anonimo|unbekannt|inconnu|desconocido"
    r"|аноним|佚名|无名氏|無名氏|不详|不詳|.+\bet al",
    re.I,
)
_CONJUNCTION = re.compile(
    r"(?i:,? (?:and|or|and/or|&|\+|/|with) )|; ?|(?<=[^\W_])[_-](?:and|or|AND|OR|&)[_-](?=[A-Z])"
)
# These also occur within one person's name, as in "Ortega y Gasset" or "Smith, John".
_POSSIBLE_CONJUNCTION = re.compile(
    r"[\s_-](?:and|or|with|und|oder|et|ou|y|e|o|en|of|och|и|или)[\s_-]|[&+/|;,、，]"
)
_WORD_JOINER = re.compile("[-_–]")


def is_unknown_author_label(author: str) -> bool:
    """Return whether `author` is a placeholder such as "unknown" or "disputed"."""
    return bool(_UNKNOWN_AUTHOR_LABEL.fullmatch(author))


def format_unknown_label_note(source: object, labels: Collection[str]) -> str:
    """Return the message that the placeholders `labels` are left out of the corpus `source`."""
    return (
        f"{source}: left out {format_truncated_list(sorted(labels))}, which labels "
        "questioned texts and not an author. If it is an author, rename it."
    )


def _is_collective_label(label: str) -> bool:
    words = " ".join(re.sub(r"[\[\]<>()_]", " ", label).split()).rstrip(".")
    return is_unknown_author_label(words) or bool(_COLLECTIVE_LABEL.fullmatch(words))


def _joins_other_labels(label: str, folded_labels: set[str]) -> bool:
    """Return whether `label` consists of two or more of the corpus's other labels."""
    folded_label = label.casefold()
    for pattern in (_POSSIBLE_CONJUNCTION, _WORD_JOINER):
        parts = [part.strip(" _?") for part in pattern.split(folded_label)]
        names = set(filter(None, parts))
        # Identifiers such as "1_2" or "a_b" may contain other labels by chance.
        are_names = all(len(name) > 2 or not name.isascii() for name in names)
        if len(names) > 1 and names <= folded_labels and are_names and not label[0].isdigit():
            return True
    return False


def find_non_person_labels(labels: Collection[str], *, are_class_names: bool = False) -> set[str]:
    """Return the `labels` such as "[deleted]", "Various", "A and B" and "A or B".

    Args:
        labels: All labels of a corpus.
        are_class_names: Whether a dataset declares them as its classes, which may be topics such
            as "Science & Technology" or "other". Then only joins of other labels are returned.
    """
    folded_labels = {label.casefold() for label in labels}
    non_person_labels = set()
    for label in labels:
        is_collective = _is_collective_label(label) or _CONJUNCTION.search(label)
        if (is_collective and not are_class_names) or _joins_other_labels(label, folded_labels):
            non_person_labels.add(label)
    return non_person_labels
