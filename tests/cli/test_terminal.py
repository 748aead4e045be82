from support.commands import run_cli
from support.corpora import read_demo_lines
from support.files import write_file
from support.training import FAST_NGRAM_OVERRIDES

CODE = "\x1b[31m\x07\x9b"


def test_control_characters_in_names_are_escaped(tmp_path):
    write_file(tmp_path / f"lines/red{CODE}.txt", "\n".join(read_demo_lines("ballad")[:10]))
    write_file(tmp_path / "lines/plain.txt", "\n".join(read_demo_lines("logbook")[:60]))
    write_file(tmp_path / f"lines/skipped{CODE}.png", "")
    corpus, run = ["data=lines", f"data.path={tmp_path}/lines"], tmp_path / f"run{CODE}"
    for arguments in (
        ["train", *corpus, *FAST_NGRAM_OVERRIDES, f"hydra.run.dir={run}"],
        ["predict", run, tmp_path / "lines", f"missing{CODE}.txt"],
        ["predict", run, f"--{CODE}"],
        ["compare", run, f"missing{CODE}"],
    ):
        outcome = run_cli(*arguments)
        assert not set(outcome.stdout + outcome.stderr) & {"\x1b", "\x07", "\x9b"}
        assert r"\x1b[31m" in outcome.stderr
