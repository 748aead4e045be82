"""What `check` warns about on each corpus, and what the tokenizer rules cost on typed messages."""

import numpy as np

import iliad_cls
from iliad_cls.cli.output import print_table
from iliad_cls.data.corpus import sources
from iliad_cls.data.corpus.examples import group_indices
from iliad_cls.data.preparation import PreparedCorpus
from iliad_cls.data.text import characters, ngrams, views
from iliad_cls.data.text.tokenizer import tokenize_texts

# These topics state counts, which are right by construction.
_COUNT_TOPICS = ("sizes", "imbalance", "works")
# Warnings that were confirmed by looking at the files (model-labelled), as (corpus, topic).
_CONFIRMED_WARNINGS = {
    ("iliad", "edition marks"): "Cowper's edition alone prints the ligature of Æneas",
    ("iliad", "line lengths"): "Butler's prose is wrapped at 70 characters",
    ("british-novels", "own names"): "the files begin with title pages",
    ("plays/known", "orthography"): "Fletcher's printers have modern u and v",
    ("messages/sms.csv", "shared texts"): "chain messages",
    ("messages/sms.csv", "edition marks"): "one sender's messages have anonymization tags",
    ("collections/drama-en.jsonl", "orthography"): "prints from before and after 1640",
    ("collections/novels-es.jsonl", "orthography"): "accents before and after their reform",
    ("collections/novels-hu.jsonl", "orthography"): "long vowels, and `aki` as one word or two",
    ("collections/classics-grc.jsonl", "copies"): "two files share 80% of their word 5-grams",
    ("collections/essays-en.jsonl", "copies"): "essays that repeat half of another",
    ("collections/classics-grc.jsonl", "edition marks"): "editors' brackets and note marks",
    ("collections/essays-en.jsonl", "edition marks"): "note numbers",
    ("collections/novels-hu.jsonl", "edition marks"): "note numbers",
    ("collections/novels-pl.jsonl", "edition marks"): "note numbers",
    ("collections/novels-en.jsonl", "edition marks"): "Project Gutenberg's italics",
}
_FOLD_COUNT = 3
_RIDGE_PENALTY = 1.0


def _list_corpora(directory):
    """Return the (layout, path) of each corpus."""
    return [
        *(("lines", directory / name) for name in ("iliad", "tang")),
        *(
            ("documents", directory / name)
            for name in ("federalist/known", "british-novels", "plays/known")
        ),
        ("table", directory / "messages/sms.csv"),
        *(("table", path) for path in sorted(directory.glob("collections/*.jsonl"))),
        *(("documents", path) for path in sorted(directory.glob("pan19/problem*"))),
    ]


def benchmark_check_warnings(context):
    """Every warning of `check` on each corpus; those not confirmed count as false alarms."""
    corpora = _list_corpora(context.corpora_directory)
    rows = []
    for layout, path in corpora:
        config = iliad_cls.configure([f"data={layout}", f"data.path={path}"]).data
        name = path.relative_to(context.corpora_directory).as_posix()
        for finding in PreparedCorpus(sources.read_corpus(config), config).findings:
            if finding.grade != "pass" and finding.topic not in _COUNT_TOPICS:
                cause = _CONFIRMED_WARNINGS.get((name, finding.topic), "FALSE ALARM")
                rows.append([name, finding.topic, cause, finding.message[:140]])
    print_table([["corpus", "topic", "cause", "warning"], *rows])
    false_alarm_count = sum(cause == "FALSE ALARM" for _, _, cause, _ in rows)
    print(f"{len(rows)} warnings on {len(corpora)} corpora; {false_alarm_count} false alarms")


def _mark_correct_predictions(corpus, rules):
    """Cross-validate a ridge classifier on character n-grams, in blocks of each author's rows."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import RidgeClassifier

    batch = tokenize_texts(list(corpus.texts), rules)
    counts = views.count_view_ngrams(views.RankedTokenBatch(batch, np.zeros(0)), "characters")
    matrix = ngrams.to_compact_matrix(counts, len(corpus.texts), views.HASH_BITS)
    features = TfidfTransformer(sublinear_tf=True).fit_transform(
        matrix[:, np.unique(matrix.indices)]
    )
    folds = np.zeros(len(corpus.texts), int)
    for indices in group_indices(corpus.labels):
        folds[indices] = np.arange(len(indices)) * _FOLD_COUNT // len(indices)
    is_correct = np.zeros(len(folds), bool)
    for fold in range(_FOLD_COUNT):
        is_test = folds == fold
        classifier = RidgeClassifier(_RIDGE_PENALTY, tol=0.01)
        classifier.fit(features[~is_test], corpus.labels[~is_test])
        is_correct[is_test] = classifier.predict(features[is_test]) == corpus.labels[is_test]
    return is_correct


def benchmark_typing_habits(context):
    """Accuracy on text messages under the rules of format 2, and by default."""
    path = context.corpora_directory / "messages/sms.csv"
    config = iliad_cls.configure(["data=table", f"data.path={path}"]).data
    corpus = sources.read_corpus(config)
    default_rules = PreparedCorpus(corpus, config).edition.normalizer.extend_rules(
        characters.FORMAT_3_RULES
    )
    as_typed = _mark_correct_predictions(corpus, characters.FORMAT_2_RULES)
    rules_by_name = {"as edited text": characters.FORMAT_3_RULES, "by default": default_rules}
    print(f"{len(as_typed):,} messages: {as_typed.mean():.2%} under the rules of format 2")
    for name, rules in rules_by_name.items():
        differences = _mark_correct_predictions(corpus, rules).astype(int) - as_typed
        margin = 1.96 * differences.std() / np.sqrt(len(differences))
        print(f"{name}: {100 * differences.mean():+.2f} ± {100 * margin:.2f} points")
