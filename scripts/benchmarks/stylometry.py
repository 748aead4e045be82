"""`verify` and `explore`, against their peers."""

import json
import sys
import timeit
from pathlib import Path

import numpy as np

import iliad_cls
from benchmarks import documents
from benchmarks.measure import PROGRAM, measure_command, print_measurements


def _compare_verifiers(bench, peers):
    """Print the AUC of `peers` and of iliad-cls on PAN 2014, and the Cllr of iliad-cls."""
    corpus_directory = bench.corpora_directory / "pan14"
    script = Path(__file__).with_name("verification.py")
    rows = [bench.measure_script(name, script.name, name, corpus_directory) for name in peers]
    rows.append(measure_command("iliad-cls", sys.executable, script, "iliad-cls", corpus_directory))
    for row in rows:
        scores_by_corpus = json.loads(row.output.splitlines()[-1])
        aucs, costs = np.array(list(scores_by_corpus.values())).T
        row.remark = f"AUC {aucs.mean():.3f} {aucs.round(2)}"
    rows[-1].remark += f"; Cllr {costs.mean():.2f}, at worst {costs.max():.2f}"
    print_measurements("PAN 2014, by halves", rows)


def benchmark_verify(bench):
    """PAN 2014 against the impostors method; and one case, with the reference prepared."""
    _compare_verifiers(bench, ["impostors"])
    candidate_works, *works_by_author = documents.read_novel_words(bench.corpora_directory).values()
    reference = []
    for author_index, works in enumerate(works_by_author):
        reference += [(" ".join(words), str(author_index)) for words in works]
    verifier = iliad_cls.Verifier(reference)
    known = [" ".join(candidate_works[0][:5_000])]
    questioned = [" ".join(candidate_works[0][-5_000:])]
    cold, *warm = timeit.repeat(lambda: verifier.verify(known, questioned), number=1, repeat=5)
    print(f"Two texts of 5,000 words: {cold:.3f} s; at that length again: {min(warm):.3f} s")


def benchmark_lambdag(bench):
    """PAN 2014 against LambdaG, which is slow."""
    _compare_verifiers(bench, ["lambdag"])


def benchmark_explore(bench):
    """All of `explore` on the 26 novels, against Delta alone."""
    corpus_directory = bench.corpora_directory / "british-novels"
    rows = [
        bench.measure_script(name, "delta_peers.py", name, corpus_directory)
        for name in ("plain", "faststylometry")
    ]
    rows.append(
        measure_command(
            "iliad-cls", PROGRAM, "explore", corpus_directory, "--out", bench.make_temporary_path()
        )
    )
    print_measurements("Exploring 26 novels", rows)
