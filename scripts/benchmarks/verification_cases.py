"""How often `verify` is decisive and how often it misleads: on messages, editions and genres."""

import warnings
from collections import Counter

from scorer_training.corpora import read_literary_collections, read_messages

import iliad_cls
from benchmarks.problems import hold_out_language

_KNOWN_MESSAGE_COUNT = 300
_QUESTIONED_MESSAGE_COUNT = 25
_TEXT_WORD_COUNT = 2_000
_CANDIDATE_COUNT = 14


def _build_verifier(works_by_author, language):
    """Return a verifier whose scorer never saw `language`."""
    rows = [
        (text, f"author {author}", f"{author}/{index}")
        for author, works in enumerate(works_by_author)
        for index, text in enumerate(works)
    ]
    with hold_out_language(language):
        return iliad_cls.Verifier(rows)


def _print_verdict_rates(title, verifier, known_by_author, questioned_by_author):
    """Verify each author against everyone's questioned texts, and print the rates."""
    questioned = [text for texts in questioned_by_author for text in texts]
    true_authors = [author for author, texts in enumerate(questioned_by_author) for _ in texts]
    one_author = Counter()
    two_authors = Counter()
    for author, known in enumerate(known_by_author):
        with warnings.catch_warnings(action="ignore"):
            results = verifier.verify(known, questioned)
        for true_author, result in zip(true_authors, results, strict=True):
            (one_author if true_author == author else two_authors)[result["verdict"]] += 1
    print(title)
    for name, counts in (("one author", one_author), ("two authors", two_authors)):
        rates = [
            f"{verdict} {counts[verdict] / counts.total():.1%}"
            for verdict in ("same", "different", "inconclusive")
        ]
        print(f"  {name}, {counts.total()} cases: {', '.join(rates)}", flush=True)


def benchmark_verify_messages(bench):
    """`verify` on text messages: 300 known against 25, with the other senders as the reference."""
    senders = read_messages(bench.corpora_directory)
    min_count = _KNOWN_MESSAGE_COUNT + _QUESTIONED_MESSAGE_COUNT
    candidates = [messages for messages in senders if len(messages) >= min_count]
    others = [messages for messages in senders if len(messages) < min_count]
    rows = [(text, f"sender {index}") for index, texts in enumerate(others) for text in texts]
    with hold_out_language("en"):
        verifier = iliad_cls.Verifier(rows)
    known = [{"text": messages[:_KNOWN_MESSAGE_COUNT]} for messages in candidates]
    questioned = []
    for messages in candidates:
        ends = range(min_count, len(messages) + 1, _QUESTIONED_MESSAGE_COUNT)
        questioned.append(
            ["\n".join(messages[end - _QUESTIONED_MESSAGE_COUNT : end]) for end in ends]
        )
    _print_verdict_rates("Text messages", verifier, known, questioned)


def _cut_cases(works_by_author, edit=str):
    """Return the opening of each author's first work as known, and of their last as questioned."""
    authors = [works for works in works_by_author if len(works) > 1][:_CANDIDATE_COUNT]

    def cut_opening(text):
        return [edit(" ".join(text.split()[:_TEXT_WORD_COUNT]))]

    known = [cut_opening(works[0]) for works in authors]
    return known, [cut_opening(works[-1]) for works in authors]


def _remove_apostrophes(text):
    return text.replace("'", "").replace("’", "")


def benchmark_verify_mismatch(bench):
    """`verify` where both texts differ from the reference, in edition or in genre."""
    collections = read_literary_collections(bench.corpora_directory)
    authors_by_name = {collection.name: collection.authors for collection in collections}
    novelists = authors_by_name["novels-en"]
    verifier = _build_verifier(novelists[1::2], "en")
    edits = {"unchanged": str, "lower case": str.lower, "no apostrophes": _remove_apostrophes}
    for name, edit in edits.items():
        _print_verdict_rates(f"Novels, {name}", verifier, *_cut_cases(novelists[::2], edit))
    plays = _cut_cases(authors_by_name["drama-en"])
    _print_verdict_rates("Plays, with novels as the reference", verifier, *plays)
    verifier = _build_verifier(authors_by_name["essays-en"], "en")
    novels = _cut_cases(novelists[::2])
    _print_verdict_rates("Novels, with essays as the reference", verifier, *novels)
