"""Programs from conda-forge, fetched once."""
import fcntl
import os
import shutil
import sys
from pathlib import Path

from .commands import CommandFailed, run


def program(name: str, package: str, directory: str) -> Path:
    """The program `name` of `package`, which is kept in a prefix called `directory`."""
    prefix = _prefixes() / directory
    path = prefix / "bin" / name
    with open(prefix.parent / "conda.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            if not shutil.which("micromamba"):
                raise CommandFailed(f"{package} comes from conda-forge: install micromamba, "
                                    f"or put an installation in {prefix}")
            print(f"Installing conda-forge's {package} in {prefix}", file=sys.stderr)
            run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                "--channel", "conda-forge", package)
    return path


def _prefixes() -> Path:
    chosen = os.environ.get("PARTIALS_PREFIXES")
    # Not under the home directory, because root's servers run as a user who cannot read it.
    directory = Path(chosen or f"/var/tmp/partials-{os.geteuid()}").absolute()
    os.umask(0o022)
    directory.mkdir(exist_ok=True)
    if not chosen and directory.lstat().st_uid != os.geteuid():
        raise CommandFailed(f"{directory} belongs to another user: set PARTIALS_PREFIXES")
    return directory
