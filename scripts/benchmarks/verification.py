"""Score a verifier on PAN 2014: verification.py METHOD DIRECTORY.

Each `build_*_scorer` takes reference texts by author and their language, and returns a function
that scores a list of known texts against one questioned text.
Higher scores favor the same author.
"""

import itertools
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np

_LANGUAGE_BY_PREFIX = {"du": "nl", "en": "en", "gr": "el", "sp": "es"}


def build_iliad_cls_scorer(reference, language):
    """Score by the log10 likelihood ratio of `iliad_cls.Verifier`, without seeing `language`."""
    import iliad_cls
    from benchmarks.problems import hold_out_language

    rows = [
        (text, author, f"{author}/{index}")
        for author, texts in reference.items()
        for index, text in enumerate(texts)
    ]
    with hold_out_language(language):
        verifier = iliad_cls.Verifier(rows)
    return lambda known, questioned: verifier.verify(known, [questioned])[0]["log10_lr"]


def build_impostors_scorer(reference, _language):
    """Score by the impostors method (Koppel and Winter, 2014).

    It uses min-max similarity on character 4-grams, in 100 rounds with half of the features each.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(
        analyzer="char", ngram_range=(4, 4), max_features=10_000, norm="l1", dtype=np.float32
    )
    impostor_vectors = vectorizer.fit_transform(
        ["\n".join(texts) for texts in reference.values()]
    ).toarray()
    generator = np.random.default_rng(0)
    feature_masks = (generator.random((impostor_vectors.shape[1], 100)) < 0.5).astype(np.float32)

    def score_case(known, questioned):
        pair = vectorizer.transform(["\n".join(known), questioned]).toarray()
        win_rates = []
        for query, candidate in (pair, pair[::-1]):
            compared_vectors = np.vstack([candidate, impostor_vectors])
            intersections = np.minimum(query, compared_vectors) @ feature_masks
            unions = np.maximum(query, compared_vectors) @ feature_masks
            similarities = intersections / (unions + 1e-9)
            is_sampled = generator.random(similarities[1:].shape) < 25 / len(impostor_vectors)
            win_rates.append((similarities[0] > (similarities[1:] * is_sampled).max(axis=0)).mean())
        return np.mean(win_rates)

    return score_case


def build_lambdag_scorer(reference, _language):
    """Score by LambdaG. Rare words are masked instead of POSNoise, which requires a tagger."""
    from collections import Counter

    from lambdag import LambdaGMethod

    reference_text = " ".join(itertools.chain.from_iterable(reference.values()))
    counts = Counter(re.findall(r"\w+", reference_text.lower()))
    frequent_words = {word for word, _ in counts.most_common(200)}

    def mask_rare_words(text):
        return re.sub(
            r"\w+",
            lambda word: f" {word[0]} " if word[0] in frequent_words else " W ",
            text.lower(),
        )

    method = LambdaGMethod(
        "tokens", 10, "kneser_ney", False, True, 30, "square_root", random_seed=0
    )
    texts = {author: [*map(mask_rare_words, works)] for author, works in reference.items()}

    def score_case(known, questioned):
        problem = (
            mask_rare_words("\n".join(known)),
            "known",
            mask_rare_words(questioned),
            "questioned",
        )
        return float(method.predict_proba([problem], texts)[0, 1])

    return score_case


def read_text(path):
    """Return the text of a UTF-8 file, without any byte-order mark."""
    return path.read_text("utf-8-sig")


def evaluate_corpus(build_scorer, directory):
    """Return the AUC and Cllr on one corpus, with each half as the reference of the other."""
    truth_lines = read_text(directory / "truth.txt").splitlines()
    answers = dict(line.split() for line in truth_lines if line.strip())
    case_names = sorted(answers)
    known_texts = {}
    for name in case_names:
        known_texts[name] = [read_text(path) for path in sorted((directory / name).glob("known*"))]
    first_half = case_names[: len(case_names) // 2]
    second_half = case_names[len(case_names) // 2 :]
    scores = {"Y": [], "N": []}
    for test_names, reference_names in ((first_half, second_half), (second_half, first_half)):
        reference = {name: known_texts[name] for name in reference_names}
        score_case = build_scorer(reference, _LANGUAGE_BY_PREFIX[directory.name[:2]])
        for name in test_names:
            questioned = read_text(directory / name / "unknown.txt")
            scores[answers[name]].append(score_case(known_texts[name], questioned))
    same = np.array(scores["Y"])
    different = np.array(scores["N"])
    auc = (np.sign(same[:, None] - different).mean() + 1) / 2
    # The peers' environment cannot import iliad_cls.common.metrics.compute_cllr.
    cllr = (np.log2(1 + 10.0**-same).mean() + np.log2(1 + 10.0**different).mean()) / 2
    return auc, cllr


SCORER_BUILDERS = {
    "iliad-cls": build_iliad_cls_scorer,
    "impostors": build_impostors_scorer,
    "lambdag": build_lambdag_scorer,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    builder = SCORER_BUILDERS[sys.argv[1]]
    directories = sorted(Path(sys.argv[2]).iterdir())
    print(json.dumps({path.name: evaluate_corpus(builder, path) for path in directories}))
