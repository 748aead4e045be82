"""Which runs can be ranked together, and by which scores."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from iliad_cls.experiments.records import Scores
from iliad_cls.experiments.runs import Run


class RunGroup(NamedTuple):
    """Runs whose scores are comparable."""

    runs: list[Run]
    by_work: bool  # Their passages differ, so only scores pooled per work are comparable.

    def get_scores(self, run: Run, split_name: str = "validation") -> Scores:
        """Return the `validation` or `test` scores of `run`; empty if it has none."""
        if self.by_work:
            return run.record.get("by_work", {}).get(split_name) or {}
        if split_name == "test":
            return run.record.get("test") or {}
        return run.record.get("validation") or {}


def get_split_id(run: Run) -> str:
    """Return a short id of the run's corpus and split; empty if it never started."""
    fingerprints = (run.record.get("corpus_fingerprint"), run.record.get("split_fingerprint"))
    return "-".join(fingerprint[:8] for fingerprint in fingerprints if fingerprint)


def group_comparable_runs(runs: Sequence[Run]) -> list[RunGroup]:
    """Group `runs` by split, or by works if only their passages differ. Unstarted runs go last."""
    corpora_by_works: dict[str | None, set[str]] = defaultdict(set)
    for run in runs:
        works_fingerprint = run.record.get("works_fingerprint")
        corpora_by_works[works_fingerprint].add(run.record.get("corpus_fingerprint", ""))
    groups: dict[str, RunGroup] = {}
    for run in runs:
        works_fingerprint = run.record.get("works_fingerprint")
        if works_fingerprint and len(corpora_by_works[works_fingerprint]) > 1:
            group = groups.setdefault(works_fingerprint, RunGroup([], by_work=True))
        else:
            group = groups.setdefault(get_split_id(run), RunGroup([], by_work=False))
        group.runs.append(run)
    return [groups[group_id] for group_id in sorted(groups, key=lambda group_id: not group_id)]
