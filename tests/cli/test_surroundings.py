"""A machine that lets a command down gives one line and status 2. An odd one works."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import twinbayes as tb
from twinbayes.cli import commands, main

FIT = ["fit", str(tb.datasets.STACKLOSS), "stack_loss ~ ."]


def run(arguments, stdout=subprocess.PIPE, **variables):
    unset = ("PYTENSOR_FLAGS", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-m", "twinbayes", *arguments]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, env=environment | variables
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk():
    with Path("/dev/full").open("w") as full:
        done = run(FIT, full)
    assert done.returncode == 2
    assert done.stderr.decode().splitlines() == [
        f"twinbayes: error: cannot use a file or the output: {os.strerror(errno.ENOSPC)}"
    ]


def test_an_unusable_home_folder(tmp_path):
    (home := tmp_path / "home").write_text("a file, not a folder")
    done = run(["analyze", "--report", str(tmp_path / "report.html")], HOME=str(home))
    assert done.returncode == 2
    (line,) = done.stderr.decode().splitlines()
    assert str(home) in line


def test_a_terminal_that_lacks_some_characters():
    done = run([*FIT, "--prior", "full"], PYTHONIOENCODING="cp1252")
    assert done.returncode == 0
    assert b"air_flow" in done.stdout


def test_no_standard_streams(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", None)
    assert main([*FIT[:2], "absent ~ ."]) == 2
    assert not capsys.readouterr().out
    monkeypatch.setattr(sys, "stdout", None)
    assert main([*FIT, "--predict", FIT[1]]) == 0


def test_a_bug_is_not_taken_for_a_failed_check(monkeypatch, capsys):
    monkeypatch.setattr(commands, "fit", lambda options: 1 / 0)
    assert main(FIT) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err
