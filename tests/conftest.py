"""Settings and fixtures that the tests share."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# These run only when named, as `make test-browser` and `make test-install` do.
collect_ignore = ["test_browser.py", "test_install.py"]

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

# So that `statgrav` and `nbdev-export` are this environment's.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

# A shell's background job inherits an ignored SIGINT, which would hide Ctrl-C from the tests of it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Importing these takes longer than most notebooks run. The server imports them once, and computes nothing.
LIBRARIES = ["tensorflow", "scipy.optimize", "scipy.stats", "matplotlib.figure", "nbdev.test", "pytest"]
multiprocessing.set_forkserver_preload(LIBRARIES)
TIMEOUT = 1200


@pytest.fixture(scope="session")
def run_command():
    """Run a command, require the exit status 0, and return its output."""

    def run(*command, cwd):
        process = subprocess.run(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT,
        )
        if process.returncode:
            pytest.fail(f"{command[0]} exited with {process.returncode}:\n{process.stdout}", pytrace=False)
        return process.stdout

    return run


@pytest.fixture
def start_python():
    """Start `code` in a process of its own, which is killed after the test.

    The process has imported `LIBRARIES` unless it is `fresh`, and nothing of statgrav.
    """
    processes = []

    def start(code, cwd, fresh=False):
        program = f"__import__('os').chdir({str(cwd)!r})\n{code}"
        context = multiprocessing.get_context("spawn" if fresh else "forkserver")
        process = context.Process(target=exec, args=(program, {"__name__": "__main__"}))
        process.start()
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.join()


@pytest.fixture
def run_python(start_python):
    """Run `code` as `start_python` does, and require the exit status 0."""

    def run(code, cwd, fresh=False):
        process = start_python(code, cwd, fresh)
        process.join(TIMEOUT)
        if process.exitcode != 0:
            pytest.fail(f"the exit status is {process.exitcode}; see the captured stderr", pytrace=False)

    return run
