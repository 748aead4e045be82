"""Restoration of the spacing between tokens, for annotated text that does not record it."""

import regex

CLOSING_MARKS = frozenset(".,;:!?)]”")
_ATTACHES_LEFT = regex.compile(
    r"[.,;:!?%…)\]}»”’،؛؟।。、，！？]+|[-/]|(?i:n['’]t|['’](?:s|d|m|ll|re|ve))"
)
_ATTACHES_RIGHT = regex.compile(r"[(\[{«„‘“¿¡$£#/-]|(?i:[cdjlmnst]|\w*qu|\w+ll|un)['’]")
# Penn Treebank's spellings
_ESCAPES = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "``": "“",
    "''": "”",
}


def unescape_token(token: str) -> str:
    """Return the punctuation mark that a treebank's escape stands for, or else `token`."""
    return _ESCAPES.get(token, token)


class Detokenizer:
    """Decides by typographic convention whether each token of a stream follows a space."""

    def __init__(self) -> None:
        self._attaches_to_next = True
        self._open_quote = ""

    def needs_space_before(self, token: str) -> bool:
        """Return whether a space precedes `token`. Call it once for each token, in order."""
        attaches_to_previous = self._attaches_to_next
        if token == '"' or (token == "“" and self._open_quote == "„"):
            is_closing = bool(self._open_quote)
            self._open_quote = "" if is_closing else token
            self._attaches_to_next = not is_closing
            return not (attaches_to_previous or is_closing)
        if token == "„":
            self._open_quote = token
        elif token == "”":
            self._open_quote = ""
        self._attaches_to_next = bool(_ATTACHES_RIGHT.fullmatch(token))
        return not (attaches_to_previous or _ATTACHES_LEFT.fullmatch(token))
