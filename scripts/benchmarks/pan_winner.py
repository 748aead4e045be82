"""The winning method of PAN 2019 (Muttenthaler, Lucas and Amann): pan_winner.py DIRECTORY."""

import json
import re
import sys
from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC

VECTORIZER_OPTIONS = [
    {"analyzer": "char", "ngram_range": (2, 5), "min_df": 0.12},
    {
        "analyzer": "char",
        "ngram_range": (1, 3),
        "min_df": 0.12,
        "preprocessor": lambda text: re.sub("[a-zA-Z]", "*", text),
    },
    {"ngram_range": (1, 3), "min_df": 0.03},
]


def read_masked_text(path):
    """Return the text of `path` with every digit replaced by 0."""
    return re.sub(r"\d", "0", path.read_text(encoding="utf-8"))


def build_classifier(vectorizer_options):
    """Return a calibrated linear SVM on 63 SVD components of TF-IDF features."""
    return make_pipeline(
        TfidfVectorizer(lowercase=False, sublinear_tf=True, **vectorizer_options),
        MaxAbsScaler(),
        TruncatedSVD(63, random_state=0),
        CalibratedClassifierCV(OneVsRestClassifier(SVC(kernel="linear")), cv=3),
    )


def score_problem(directory):
    """Return the closed-set and open-set macro-F1 on the problem in `directory`."""
    train_paths = sorted(directory.glob("candidate*/*.txt"))
    train_texts = [read_masked_text(path) for path in train_paths]
    train_labels = [path.parent.name for path in train_paths]
    rows = json.loads((directory / "ground-truth.json").read_bytes())["ground_truth"]
    test_texts = [read_masked_text(directory / "unknown" / row["unknown-text"]) for row in rows]
    test_labels = np.array([row["true-author"] for row in rows])
    member_probabilities = [
        build_classifier(options).fit(train_texts, train_labels).predict_proba(test_texts)
        for options in VECTORIZER_OPTIONS
    ]
    probabilities = np.mean(member_probabilities, axis=0)
    authors = np.unique(train_labels)
    closed_set_labels = authors[probabilities.argmax(axis=1)]
    second_highest, highest = np.sort(probabilities)[:, -2:].T
    is_rejected = (highest < 0.25) | (highest - second_highest < 0.1)
    open_set_labels = np.where(is_rejected, "<UNK>", closed_set_labels)
    is_known = np.isin(test_labels, authors)
    f1_options = {"labels": np.unique(test_labels[is_known]), "average": "macro"}
    closed_set_f1 = f1_score(test_labels[is_known], closed_set_labels[is_known], **f1_options)
    return closed_set_f1, f1_score(test_labels, open_set_labels, **f1_options)


if __name__ == "__main__":
    scores = [score_problem(directory) for directory in sorted(Path(sys.argv[1]).glob("problem*"))]
    print("macro-F1 closed {:.1%}, open {:.1%}".format(*np.mean(scores, axis=0)))
