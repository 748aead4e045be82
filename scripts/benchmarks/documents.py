"""Disputed documents, with strangers among them. The scorer never saw the corpus's language."""

import json
import random
import sys
import textwrap
from collections import defaultdict

import numpy as np
from scorer_training.corpora import PAN19_LANGUAGES

import iliad_cls
from benchmarks.corpora import read_text
from benchmarks.measure import measure_command, print_measurements
from benchmarks.problems import Problem, hold_out_language
from iliad_cls.cli.output import print_table

_PAN19_STRANGER = "<UNK>"
_PAN19_MIN_CONFIDENCE = 0.4  # for naming an author in the open macro-F1
_CALIBRATION_BIN_COUNT = 15
# How many questioned texts of each length are drawn from each novelist.
_TEXT_COUNTS_BY_LENGTH = {500: 6, 2_000: 3, 20_000: 1}
_NOVEL_WORD_COUNT = 40_000
_PAN19_PROGRAM = """
import sys, pathlib, iliad_cls
for index, problem in enumerate(sorted(pathlib.Path(sys.argv[1]).glob("problem*"))):
    overrides = ["data=documents", f"data.path={problem}", f"hydra.run.dir={sys.argv[2]}/{index}"]
    run = iliad_cls.train(overrides)
    iliad_cls.load(run).predict(path.read_text() for path in sorted(problem.glob("unknown/*")))
"""


def label_results(results, true_authors):
    """Add to each result its true author, whether that is a candidate, and whether it is named."""
    return [
        result
        | {
            "true_author": author,
            "is_known": author in result["probabilities"],
            "is_correct": result["author"] == author,
        }
        for result, author in zip(results, true_authors, strict=True)
    ]


def solve_problem(problem):
    return label_results(problem.predict_questioned(), [author for _, author in problem.questioned])


def mark_attributed(results):
    return [result["verdict"] == "attributed" for result in results]


def mark_correctly_attributed(results):
    return [result["verdict"] == "attributed" and result["is_correct"] for result in results]


def split_by_known(results):
    """Return the results for candidates' texts, and those for strangers'."""
    known = [result for result in results if result["is_known"]]
    return known, [result for result in results if not result["is_known"]]


def print_rates(title, outcomes_by_name):
    """Print the fraction of true values in each list of `outcomes_by_name`."""
    print(f"\n{title}")
    print_table(
        [name, f"{np.mean(outcomes):.1%}", f"{sum(outcomes)} of {len(outcomes)}"]
        for name, outcomes in outcomes_by_name.items()
    )
    sys.stdout.flush()


def read_pan19_problems(corpora_directory):
    for index, directory in enumerate(sorted((corpora_directory / "pan19").glob("problem*"))):
        known_paths = sorted(directory.glob("candidate*/*.txt"))
        questioned = []
        for row in json.loads((directory / "ground-truth.json").read_bytes())["ground_truth"]:
            # Four texts are labelled with a candidate that their problem does not have.
            is_known = (directory / row["true-author"]).is_dir()
            text = read_text(directory / "unknown" / row["unknown-text"])
            questioned.append((text, row["true-author"] if is_known else _PAN19_STRANGER))
        known = [(read_text(path), path.parent.name) for path in known_paths]
        yield Problem(PAN19_LANGUAGES[index // 5], known, questioned)


def compute_macro_f1(results, min_confidence=0.0):
    """Average over the candidates. A result below `min_confidence` names no one."""
    true_authors = np.array([result["true_author"] for result in results])
    named_authors = np.array(
        [result["author"] if result["confidence"] >= min_confidence else "" for result in results]
    )
    scores = []
    for author in set(true_authors) - {_PAN19_STRANGER}:
        is_true, is_named = true_authors == author, named_authors == author
        scores.append(2 * (is_true & is_named).sum() / (is_true.sum() + is_named.sum()))
    return np.mean(scores)


def benchmark_pan19(context):
    """PAN 2019: accuracy, verdicts and calibration."""
    by_problem = [*map(solve_problem, read_pan19_problems(context.corpora_directory))]
    closed_scores = [compute_macro_f1(split_by_known(results)[0]) for results in by_problem]
    open_scores = [compute_macro_f1(results, _PAN19_MIN_CONFIDENCE) for results in by_problem]
    results = [result for problem_results in by_problem for result in problem_results]
    confidences = np.array([result["confidence"] for result in results])
    is_correct = np.array([result["is_correct"] for result in results])
    bins = (confidences * _CALIBRATION_BIN_COUNT).astype(int)
    calibration_error = np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(results)
    known, strangers = split_by_known(results)
    print_rates(
        f"PAN19: macro-F1 closed {np.mean(closed_scores):.1%} (even problems "
        f"{np.mean(closed_scores[1::2]):.1%}), open {np.mean(open_scores):.1%}; "
        f"calibration error {calibration_error:.3f}",
        {
            "attributions that are correct": is_correct[mark_attributed(results)],
            "known texts attributed correctly": mark_correctly_attributed(known),
            "strangers attributed": mark_attributed(strangers),
        },
    )


def benchmark_pan19_time(context):
    """All of PAN 2019 in one process, with run directories, beside the winner's recipe."""
    directory = context.corpora_directory / "pan19"
    winner = context.measure_script("the winner's recipe", "pan_winner.py", directory)
    print(winner.output.strip())
    command = [sys.executable, "-c", _PAN19_PROGRAM, directory, context.make_temporary_path()]
    print_measurements("PAN19", [winner, measure_command("iliad-cls", *command)])


def read_novel_words(corpora_directory):
    """Return the opening words of each novel, by author."""
    works_by_author = defaultdict(list)
    for path in sorted((corpora_directory / "british-novels").glob("*.txt")):
        words = read_text(path).split()[:_NOVEL_WORD_COUNT]
        works_by_author[path.name.split("_")[0]].append(words)
    return works_by_author


def draw_novel_problem(works_by_author, candidate_count, generator):
    """Question one work of every author, at each length."""
    eligible = [author for author, works in works_by_author.items() if len(works) > 1]
    candidates = generator.sample(eligible, candidate_count)
    known, questioned = [], []
    for author, works in works_by_author.items():
        questioned_work, *known_works = generator.sample(works, len(works))
        if author in candidates:
            known += [(" ".join(words), author) for words in known_works]
        for length, text_count in _TEXT_COUNTS_BY_LENGTH.items():
            for _ in range(text_count):
                start = generator.randrange(len(questioned_work) - length)
                questioned.append((" ".join(questioned_work[start : start + length]), author))
    return Problem("en", known, questioned)


def benchmark_strangers(context):
    """Novels with 2, 4 and 7 candidates, at three lengths."""
    works_by_author = read_novel_words(context.corpora_directory)
    generator = random.Random(1)
    rates = defaultdict(list)
    for candidate_count in (2, 4, 7):
        for _ in range(8):
            problem = draw_novel_problem(works_by_author, candidate_count, generator)
            for result, (text, _) in zip(solve_problem(problem), problem.questioned, strict=True):
                cell = f"{candidate_count} candidates, {len(text.split()):,} words"
                if result["is_known"]:
                    rates[f"{cell}: known, correctly"] += mark_correctly_attributed([result])
                else:
                    rates[f"{cell}: strangers"] += mark_attributed([result])
    print_rates("Novels: texts attributed", dict(sorted(rates.items())))


def benchmark_federalist(context):
    """The disputed papers, and each of Jay and Madison as a stranger."""
    directory = context.corpora_directory / "federalist"
    known = [(read_text(path), path.parent.name) for path in sorted(directory.glob("known/*/*"))]
    disputed = [(read_text(path), "Madison") for path in sorted(directory.glob("disputed/*"))]
    results = solve_problem(Problem("en", known, disputed))
    rates = {
        "disputed papers likeliest Madison's": [result["is_correct"] for result in results],
        "and attributed": mark_correctly_attributed(results),
    }
    for stranger in ("Jay", "Madison"):
        problem = Problem(
            "en",
            known=[paper for paper in known if paper[1] != stranger],
            questioned=[paper for paper in known + disputed if paper[1] == stranger],
        )
        rates[f"{stranger} left out: his papers attributed"] = mark_attributed(
            solve_problem(problem)
        )
    print_rates("The Federalist", rates)


def read_hundreds_of_lines(path):
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    return ["\n".join(lines[start : start + 100]) for start in range(0, len(lines) - 99, 100)]


def benchmark_homer(context):
    """The default model of the Iliad on passages of 100 lines by Cowper, by Pope and of novels."""
    with hold_out_language("en"):
        run = iliad_cls.train([f"hydra.run.dir={context.make_temporary_path()}"])
    model = iliad_cls.load(run)
    odyssey = read_hundreds_of_lines(context.corpora_directory / "homer-other/odyssey_cowper.txt")
    pope = read_hundreds_of_lines(context.corpora_directory / "homer-other/iliad_pope.txt")
    prose = [
        " ".join(works[0][start : start + 1_000])
        for works in read_novel_words(context.corpora_directory).values()
        for start in range(0, 16_000, 1_000)
    ]
    odyssey_results = label_results(model.predict(odyssey), ["cowper"] * len(odyssey))
    rates = {
        "Cowper's Odyssey attributed to Cowper": mark_correctly_attributed(odyssey_results),
        "Pope's Iliad attributed": mark_attributed(model.predict(pope)),
        "novels attributed": mark_attributed(model.predict(prose)),
    }
    for width in (30, 72, 10**6):
        results = model.predict(textwrap.fill(passage, width) for passage in odyssey)
        rates[f"Odyssey still Cowper's at width {width:,}"] = [
            result["author"] == "cowper" for result in results
        ]
    calibration_error = run.metrics["test"]["ece"]
    print_rates(f"The Iliad; calibration error on its test lines {calibration_error:.3f}", rates)
