"""Stops the servers under a scratch directory and removes it, once standard input closes.

It is a process of its own, holding a pipe from its parent, so it also cleans up after SIGKILL.
"""
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path


def children(parent: int) -> list[int]:
    found = subprocess.run(["pgrep", "-P", str(parent)], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


def send(number: signal.Signals, pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def crash(pid_file: Path) -> None:
    """Ends a server, frozen or not, with no word to its clients.

    Only the postmaster is spared SIGKILL, so that it can release the shared memory.
    """
    postmaster = int(pid_file.read_text().split()[0])
    send(signal.SIGSTOP, [postmaster])
    send(signal.SIGKILL, children(postmaster))
    send(signal.SIGQUIT, [postmaster])
    send(signal.SIGCONT, [postmaster])
    deadline = time.monotonic() + 10
    while pid_file.exists() and time.monotonic() < deadline:
        time.sleep(0.005)


def sweep(directory: Path) -> None:
    for pid_file in directory.glob("*/data/postmaster.pid"):
        with contextlib.suppress(FileNotFoundError):
            crash(pid_file)
    for pid_file in directory.glob("*/pgbouncer.pid"):
        send(signal.SIGKILL, [int(pid_file.read_text())])
    shutil.rmtree(directory)


if __name__ == "__main__":
    if sys.stdin.read() != "keep":
        sweep(Path(sys.argv[1]))
