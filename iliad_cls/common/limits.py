"""Input size limits, which bound time and memory. Larger inputs raise `UserError`."""

MAX_LINE_CHARACTERS = 5_000_000
MAX_FILE_BYTES = 1_000_000_000
MAX_CORPUS_BYTES = 200_000_000
MAX_MESSAGE_BYTES = 50_000_000  # One mail message, with attachments, is parsed in memory.
MAX_AUTHORS = 1_000
MAX_EXPLAINED_TOKENS = 300_000  # `explain` rescores the text with each word removed.
MAX_COMPARED_TEXTS = 500  # The distance matrix of `explore` is quadratic in this count.
MAX_WINDOW_TOKENS = 10_000  # the longest sequence that a network may read
