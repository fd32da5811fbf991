"""The private directory that holds this process's installations, servers and sockets."""
import atexit
import functools
import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import janitor

# PostgreSQL refuses to run as root.
_owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

#: Options that make subprocess run a program as the servers' owner.
AS_OWNER: dict[str, Any] = {"cwd": "/"}
if _owner:
    AS_OWNER.update(user=_owner.pw_uid, group=_owner.pw_gid, extra_groups=[])


def _private_directory(name: str, parent: Path | None) -> Path:
    path = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
    if _owner:
        os.chown(path, _owner.pw_uid, _owner.pw_gid)
    return path


@functools.cache
def _watched_root() -> tuple[Path, "subprocess.Popen[str]"]:
    # The caller's libpq settings could lead a connection to a real cluster.
    for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
        del os.environ[name]
    os.umask(0o022)
    path = _private_directory("partials", None)
    watcher = subprocess.Popen([sys.executable, "-I", janitor.__file__, path],
                               stdin=subprocess.PIPE, text=True, start_new_session=True)
    atexit.register(lambda: watcher.returncode is None and watcher.communicate())
    return path, watcher


def directory(name: str) -> Path:
    """A new directory that servers may write to. It goes when this process ends."""
    return _private_directory(name, _watched_root()[0])


def keep() -> Path:
    """Lets the servers outlive this process. Returns what to pass to `janitor.sweep`."""
    path, watcher = _watched_root()
    watcher.communicate("keep")
    return path
