"""A real one-node Slurm on loopback. Opt in with ILIAD_CLS_TEST_SLURM=1, as root."""

import contextlib
import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from support.commands import run_subprocess, start_subprocess, wait_until
from support.training import FAST_NGRAM_OVERRIDES, SMALL_LSTM_OVERRIDES

from iliad_cls.experiments.runs import Run

pytestmark = pytest.mark.skipif(
    not os.environ.get("ILIAD_CLS_TEST_SLURM"),
    reason="needs slurmctld, slurmd and munge, and ILIAD_CLS_TEST_SLURM=1",
)

SLURM_CONFIG_TEMPLATE = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket={directory}/munge.socket
SlurmUser=root
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize=2
KillWait=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def slurm_environment():
    host = socket.gethostname().split(".")[0]
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("Slurm listens at this machine's name, which is not a loopback address")
    directory = Path(tempfile.mkdtemp())
    directory.chmod(0o755)
    (directory / "slurm.conf").write_text(
        SLURM_CONFIG_TEMPLATE.format(
            host=host, directory=directory, ports=[find_free_port(), find_free_port()]
        )
    )
    (directory / "munge.key").write_bytes(os.urandom(128))
    (directory / "munge.key").chmod(0o600)
    env = {"SLURM_CONF": str(directory / "slurm.conf")}
    files = [f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed")]
    daemons = [
        subprocess.Popen(["munged", "--foreground", f"--socket={directory}/munge.socket", *files])
    ]
    try:
        wait_until((directory / "munge.socket").exists, 20)
        daemons += [
            subprocess.Popen([name, "-D"], env=os.environ | env) for name in ("slurmctld", "slurmd")
        ]
        wait_until(
            lambda: "idle\n" in run_subprocess(program=["sinfo", "-h", "-o", "%T"], env=env).stdout,
            60,
        )
        yield env
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait(30)
        shutil.rmtree(directory)


@pytest.mark.parametrize(
    "space", [["model.ngram.cost=1,2,3"], ["sweep=quick", "sweep.trials=3", "sweep.parallel=2"]]
)
def test_sweep_finishes_on_slurm(slurm_environment, tmp_path, space):
    arguments = [
        "data=demo",
        *FAST_NGRAM_OVERRIDES,
        *space,
        "hydra/launcher=submitit_slurm",
        f"hydra.sweep.dir={tmp_path}",
    ]
    result = run_subprocess("train", "-m", *arguments, env=slurm_environment)
    assert "3 trials: 3 finished" in result.stdout, result.stdout + result.stderr
    assert list((tmp_path / ".submitit").rglob("*_submission.sh"))


def build_sweep_arguments(directory, *overrides):
    return [
        "train",
        "-m",
        "data=demo",
        *overrides,
        "hydra/launcher=submitit_slurm",
        f"hydra.sweep.dir={directory}",
    ]


def read_job_ids(directory):
    plan_path = directory / "sweep.json"
    return (
        [trial["job"] for trial in json.loads(plan_path.read_bytes())["trials"] if trial["job"]]
        if plan_path.exists()
        else []
    )


@pytest.fixture
def run_slurm_command(slurm_environment, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm_environment["SLURM_CONF"])
    yield lambda *driver: run_subprocess(program=driver).stdout
    run_subprocess(program=["scancel", "--me"])


def test_resubmitted_trial_resumes_and_finishes(run_slurm_command, tmp_path):
    overrides = ["model=lstm", *SMALL_LSTM_OVERRIDES, "trainer.epochs=30", "trainer.patience=30"]
    with start_subprocess(*build_sweep_arguments(tmp_path, *overrides, "seed=range(1)")) as driver:
        wait_until(lambda: any(tmp_path.glob("*/checkpoints/lstm.npz")))
        initial_job_ids = read_job_ids(tmp_path)
        run_slurm_command(
            "scancel", "--signal=USR2", *initial_job_ids
        )  # as Slurm does before the time limit
        stdout, stderr = driver.communicate()
    assert "resumes in a new job" in stderr
    assert "1 finished" in stdout
    assert read_job_ids(tmp_path) != initial_job_ids
    assert "Resuming lstm" in next(tmp_path.glob("*/train.log")).read_text()


def test_trial_is_resubmitted_at_the_real_time_limit(run_slurm_command, tmp_path):
    endless = ["model=lstm", *SMALL_LSTM_OVERRIDES, "trainer.epochs=9999", "trainer.patience=9999"]
    limit = ["hydra.launcher.timeout_min=2", "hydra.launcher.signal_delay_s=30"]
    with start_subprocess(
        *build_sweep_arguments(tmp_path, *endless, *limit, "seed=range(1)")
    ) as driver:
        assert any("resumes in a new job" in line for line in driver.stderr)
        wait_until(lambda: "Resuming lstm" in next(tmp_path.glob("*/train.log")).read_text())
        run_slurm_command("scancel", "--me")
        driver.communicate()


def test_queued_jobs_are_not_submitted_twice_and_scancel_stops_the_sweep(
    run_slurm_command, tmp_path
):
    arguments = build_sweep_arguments(tmp_path, *FAST_NGRAM_OVERRIDES, "seed=range(3)")
    run_slurm_command("scontrol", "update", "PartitionName=all", "State=DOWN")
    with start_subprocess(*arguments) as driver:
        wait_until(lambda: len(read_job_ids(tmp_path)) == 3)  # in two arrays, all at once
        driver.kill()
    initial_job_ids = read_job_ids(tmp_path)
    with start_subprocess(*arguments) as driver:
        time.sleep(8)
        assert sorted(run_slurm_command("squeue", "-h", "-r", "-o", "%i").split()) == sorted(
            initial_job_ids
        )
        run_slurm_command("scancel", "--me")
        stderr = driver.communicate()[1]
    assert (
        driver.returncode == 1
        and "was cancelled" in stderr
        and read_job_ids(tmp_path) == initial_job_ids
    )
    run_slurm_command("scontrol", "update", "PartitionName=all", "State=UP")
    assert "3 finished" in run_subprocess(*shlex.split(stderr.splitlines()[-1])[1:]).stdout


def test_killed_job_fails_only_its_trial(run_slurm_command, tmp_path):
    with start_subprocess(
        *build_sweep_arguments(tmp_path, "model=lstm", *SMALL_LSTM_OVERRIDES, "seed=range(3)")
    ) as driver:
        wait_until(lambda: any(tmp_path.glob("000*/run.json")) and len(read_job_ids(tmp_path)) == 3)
        initial_job_ids = read_job_ids(tmp_path)
        for process in psutil.process_iter(["cmdline"]):  # as the kernel does when memory runs out
            if (
                str(tmp_path) in " ".join(process.info["cmdline"])
                and "submitit.core._submit" in process.info["cmdline"]
            ):
                with contextlib.suppress(psutil.Error):
                    if (
                        process.environ().get("SLURM_ARRAY_TASK_ID") == "0"
                        and process.name() != "srun"
                    ):
                        process.kill()
        stdout = driver.communicate()[0]
    assert "1 failed, 2 finished" in stdout and read_job_ids(tmp_path) == initial_job_ids
    assert "mem_gb" in Run.open(next(tmp_path.glob("000*"))).record["reason"]
