"""Installation from a wheel, and the scripts' virtual environment."""

import shutil
import site
import sys
import venv

from support.commands import run_subprocess
from support.files import REPOSITORY_ROOT, write_file
from support.training import FAST_NGRAM_OVERRIDES


def run_pip(*arguments):
    result = run_subprocess(*arguments, program=[sys.executable, "-m", "pip"])
    assert result.exit_code == 0, result.stderr


def test_wheel_works_outside_checkout(tmp_path):
    run_pip("wheel", "--no-deps", "--wheel-dir", tmp_path, REPOSITORY_ROOT)
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    run_pip("--python", python, "install", "--no-deps", next(tmp_path.glob("*.whl")))
    # Reuse the installed dependencies. Their .pth files, which add the checkout, are not read.
    site_packages = next(tmp_path.glob("env/lib/*/site-packages"))
    write_file(site_packages / "libraries.pth", site.getsitepackages()[0])
    script = "import iliad_cls; print(iliad_cls.__file__)"
    package_path = run_subprocess("-c", script, program=[python], cwd=tmp_path).stdout
    assert package_path.startswith(str(tmp_path))

    def run_installed(*arguments):
        return run_subprocess(*arguments, program=[tmp_path / "env/bin/iliad-cls"], cwd=tmp_path)

    experiment = "# @package _global_\ndata:\n  test_size: 30\n"
    write_file(tmp_path / "mine/experiment/custom.yaml", experiment)
    options = ["--config-dir", "mine", "data=demo", "experiment=custom", *FAST_NGRAM_OVERRIDES]
    assert "n=30" in run_installed("train", *options, "hydra.run.dir=run").stdout
    assert "2 finished" in run_installed("train", "-m", *options, "model.ngram.cost=1,2").stdout
    prediction = run_installed("predict", "run", "--text", "Noon: fog fell", "--format=jsonl")
    assert prediction.json_rows[0]["author"] == "logbook"


def test_environment_is_reinstalled_only_if_incomplete_or_outdated(tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "scripts/support", tmp_path / "scripts/support")
    for name in ("pyproject.toml", "constraints.txt"):
        write_file(tmp_path / name, "")

    def triggers_installation():
        script = "set -e; root=$PWD; . scripts/support/environment.sh; ensure_venv .venv run pip"
        result = run_subprocess(
            "-c", script, program=["sh"], cwd=tmp_path, env={"PYTHON": sys.executable}
        )
        assert (result.exit_code, result.stdout) == (0, "")
        return "Setting up" in result.stderr

    write_file(tmp_path / ".venv/installing", "")
    half_installed = write_file(tmp_path / ".venv/lib/half.py", "")
    assert triggers_installation()
    assert not half_installed.exists()
    assert not triggers_installation()
    write_file(tmp_path / "constraints.txt", "# changed")
    assert triggers_installation()
