"""Running the command line, in this process or in a subprocess."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from typing import NamedTuple

from iliad_cls.cli import main

CLI_COMMAND = [sys.executable, "-m", "iliad_cls"]


class CommandResult(NamedTuple):
    """The exit code and captured output of a command."""

    exit_code: int
    stdout: str
    stderr: str

    @property
    def json_rows(self):
        """The parsed JSON Lines output. The command must have succeeded."""
        assert self.exit_code == 0, self.stderr
        return [json.loads(line) for line in self.stdout.splitlines()]

    def assert_user_error(self, *phrases):
        """Assert a failure without a traceback whose message has all `phrases`; return True."""
        assert self.exit_code != 0, self.stdout
        assert "Traceback" not in self.stderr, self.stderr
        # pytest names temporary directories after the test, so only a path may match in them.
        message_without_directories = re.sub(r"\S*pytest-of-\S*/", "", self.stderr)
        for phrase in map(str, phrases):
            message = self.stderr if "/" in phrase else message_without_directories
            assert phrase in message, f"{phrase!r} is not in: {self.stderr}"
        return True


def run_cli(*arguments):
    """Run a command in this process, which avoids importing TensorFlow again."""
    stdout = io.StringIO()
    stderr = io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            exit_code = main.run_command([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            exit_code = system_exit.code or 0
    return CommandResult(exit_code, stdout.getvalue(), stderr.getvalue())


def run_subprocess(*arguments, program=CLI_COMMAND, env=None, **options):
    """Run `program` to completion, with `env` added to the environment."""
    process = subprocess.run(
        [*map(str, program), *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=600,
        **options,
    )
    return CommandResult(process.returncode, process.stdout, process.stderr)


def _restore_default_sigint():
    """Undo the SIG_IGN that a shell sets for background jobs, and that children inherit."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start_subprocess(*arguments, **options):
    """Start a command that SIGINT can interrupt, and return its `Popen` without waiting."""
    return subprocess.Popen(
        [*CLI_COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=_restore_default_sigint,
        **options,
    )


def wait_until(condition, timeout_seconds=180):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.005)


def imports_module(module_name, *arguments, **options):
    """Return whether the command imports `module_name`, according to `python -X importtime`."""
    program = [sys.executable, "-X", "importtime", *CLI_COMMAND[1:]]
    import_log = run_subprocess(*arguments, program=program, **options).stderr
    assert "iliad_cls.cli.main" in import_log
    assert "Traceback" not in import_log
    return bool(re.search(rf"\| +{module_name}$", import_log, re.MULTILINE))
