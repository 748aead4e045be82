"""Compare the iliad-cls SVM solver with liblinear on one matrix: solver.py TRAIN.json TEST.json."""

import runpy
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from peers import read_examples  # Run as a script, so its directory is on sys.path.
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

# The peers' environment lacks the package's dependencies, so this module is loaded by path.
solve_svm = runpy.run_path(Path(__file__).parents[2] / "iliad_cls/model/ngram/svm.py")["solve_svm"]
COST = 0.5
ITERATION_COUNT = 14
INTERCEPT_SCALE = 100  # The squared value of the constant feature.


def classify_with_iliad_cls(train_features, labels, test_features):
    """Fit `solve_svm` on centered features, and return the predicted test labels."""

    def compute_weights(coefficients):
        return train_features.T @ (coefficients - coefficients.mean(axis=0))

    def apply_kernel(coefficients):
        scores = train_features @ compute_weights(coefficients)
        return scores - scores.mean(axis=0) + INTERCEPT_SCALE * coefficients.mean(axis=0)

    labels = np.array(labels)
    costs = np.full(len(labels), COST)
    coefficients = solve_svm(apply_kernel, labels, labels.max() + 1, costs, ITERATION_COUNT)[0]
    weights = compute_weights(coefficients)
    bias = (apply_kernel(coefficients) - train_features @ weights)[0]
    return (test_features @ weights + bias).argmax(axis=1)


def classify_with_liblinear(train_features, labels, test_features, **options):
    """Fit `LinearSVC` with `options`, and return the predicted test labels."""
    return LinearSVC(C=COST, **options).fit(train_features, labels).predict(test_features)


def main(train_path, test_path):
    """Print each solver's accuracy and time."""
    train_texts, train_labels = read_examples(train_path)
    test_texts, test_labels = read_examples(test_path)
    vectorizer = TfidfVectorizer(
        analyzer="char", ngram_range=(1, 5), lowercase=False, min_df=2, dtype=np.float32
    )
    train_features = vectorizer.fit_transform(train_texts)
    test_features = vectorizer.transform(test_texts)
    classifiers = {
        f"iliad-cls, {ITERATION_COUNT} iterations": classify_with_iliad_cls,
        "liblinear": classify_with_liblinear,
        "liblinear, tol=0.1": partial(classify_with_liblinear, tol=0.1),
    }
    for name, classify in classifiers.items():
        start_time = time.perf_counter()
        accuracy = np.mean(classify(train_features, train_labels, test_features) == test_labels)
        print(f"{name}: {accuracy:.1%} in {time.perf_counter() - start_time:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
