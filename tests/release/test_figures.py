"""The README quotes the figures of docs/benchmarks.md."""

import re

from support.files import REPOSITORY_ROOT

PERCENTAGE_PATTERN = re.compile(r"\d+\.\d%")


def test_readme_figures_match_pooled_benchmark_figures():
    readme_lines = (REPOSITORY_ROOT / "README.md").read_text().splitlines()
    benchmarks = (REPOSITORY_ROOT / "docs/benchmarks.md").read_text()
    readme_tables = "\n".join(line for line in readme_lines if line.startswith("|"))
    for percentage in PERCENTAGE_PATTERN.findall(readme_tables):
        assert percentage in benchmarks
    [novels_row] = [line for line in readme_lines if "British novelists" in line]
    [pooled_row] = [line for line in benchmarks.splitlines() if line.startswith("| All together")]
    for percentage in PERCENTAGE_PATTERN.findall(novels_row):
        assert percentage in pooled_row
