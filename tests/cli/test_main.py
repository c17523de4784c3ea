import errno
import os
import signal
import subprocess
import sys
import warnings

import numba
import pytest

from sparsight.cli.flags import PLAIN, Reading
from sparsight.cli.main import app, main
from sparsight.io import TableOptions

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

SHOW_ALL_HELP = """
import sys
from sparsight.cli.main import app, main
for command in app:
    if not command.startswith("-"):
        for rest in [[], *([name] for name in app[command] if not name.startswith("-"))]:
            assert main([command, *rest, "--help"]) == 0
print("heavy:", *sorted({"numpy", "numba", "scipy", "sklearn", "pandas", "PIL", "matplotlib"} & set(sys.modules)))
"""
WITH_TRIAL_COMMANDS = """
import itertools, sys, threading
from sparsight.cli.main import app, main
from sparsight.cli.results import write_results
from sparsight._core.compute.runner import Runner

@app.command
def endless():
    write_results(None, ["n"], itertools.repeat([[1]] * 1000))

@app.command
def greek():
    print("β")

@app.command
def waiting():
    try:
        print(flush=True)
        threading.Event().wait(60)
    finally:
        print("tidied")

@app.command
def stuck():
    with Runner(2) as runner:  # like threads that are compiling, these do not stop when asked
        list(runner.map(lambda item: (item and print(flush=True), threading.Event().wait()), range(2)))

sys.exit(main())
"""


@pytest.fixture
def run(capsys):
    """Run a function as a command, and return the exit status and standard error."""

    def run(function, *arguments):
        app.command(function, name="trial")
        try:
            return main(["trial", *arguments]), capsys.readouterr().err
        finally:
            del app["trial"]

    return run


def start(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", WITH_TRIAL_COMMANDS, command], **pipes)


def test_all_help_is_shown_without_the_heavy_libraries():
    shown = subprocess.run([sys.executable, "-c", SHOW_ALL_HELP], capture_output=True, text=True, check=True).stdout
    assert "--one-hot" in shown
    assert shown.endswith("heavy:\n")


def test_the_package_runs_as_a_module():
    assert (
        "Usage: sparsight" in subprocess.run([sys.executable, "-m", "sparsight"], capture_output=True, text=True).stdout
    )


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ValueError("Wrong.\nDo this."), 1, "Error: Wrong. Do this."),
        (FileNotFoundError(errno.ENOENT, "No such file", "a.csv"), 1, "Error: a.csv: No such file. Check the path."),
        (OSError(errno.ENOSPC, "No space left"), 1, "Free some space"),
        (MemoryError(), 1, "not enough memory"),
        (KeyError("x"), 1, "SPARSIGHT_DEBUG=1"),
    ],
)
def test_whatever_goes_wrong_is_one_line(run, error, status, message):
    def fail():
        raise error

    found, said = run(fail)
    assert (found, said.count("\n")) == (status, 1)
    assert message in said


def test_a_mistyped_command_or_flag_is_one_line(run, capsys):
    assert main(["dictonary"]) == 2
    assert "dictionary" in capsys.readouterr().err
    status, said = run(lambda: None, "--colour")
    assert (status, said.count("\n")) == (2, 1)
    assert "sparsight trial --help" in said


def test_table_options_become_flags(run):
    seen = []

    def command(*, reading: Reading = PLAIN):
        seen.append(reading)

    flags = "--one-hot a --one-hot b,c --yes=1 --no=-1 --no-transpose --header 0 --threshold -0.5 --missing NA"
    assert run(command) == run(command, *flags.split()) == (0, "")
    given = {"one_hot": ("a", "b,c"), "yes": "1", "no": "-1", "transpose": False, "header": 0, "threshold": -0.5}
    assert seen == [PLAIN, TableOptions(**given, missing="NA")]


def test_compiling_is_announced_once_and_warnings_are_one_line(run):
    def work():
        for _ in range(2):
            numba.njit(lambda: 1)()
        warnings.warn("careful", stacklevel=1)

    compiling, warning = run(work)[1].splitlines()
    assert compiling.startswith("Compiling")
    assert warning == "Warning: careful"


@posix_only
def test_a_closed_pipe_ends_the_command_quietly():
    with start("endless") as process:
        assert process.stdout.readline() == b"n\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


@posix_only
def test_ctrl_c_unwinds_and_ends_with_status_130():
    with start("waiting") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read(), process.stderr.read()) == (130, b"tidied\n", b"Interrupted.\n")


@posix_only
def test_a_second_ctrl_c_does_not_wait_for_busy_threads():
    with start("stuck") as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert b"Ctrl-C again" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()


def test_redirected_text_is_utf_8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    with start("greek") as process:
        assert (process.stdout.read().decode().strip(), process.wait(60)) == ("β", 0)
