"""Running other programs."""
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

Word = str | os.PathLike[str]

JOBS = os.environ.get("PARTIALS_JOBS", str(os.cpu_count()))


class CommandFailed(Exception):
    """A program exited with an error. The message holds what it printed."""


def run(*command: Word, **options: Any) -> str:
    """Runs a program to its end and returns its standard output."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode != 0:
        raise CommandFailed(f"{' '.join(map(str, command))}\n{result.stdout}{result.stderr}")
    return str(result.stdout).rstrip("\n")


def run_main(main: Callable[[], None]) -> None:
    """Runs a command's body, so that expected failures and Ctrl-C end it without a traceback."""
    try:
        main()
    except CommandFailed as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
