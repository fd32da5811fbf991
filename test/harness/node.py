"""The npm packages that test/project/package.json names."""
import fcntl
import filecmp
import shutil
from pathlib import Path

from .commands import run
from .paths import BUILD, CHECKOUT


def packages() -> Path:
    """Installs them under build/ unless they are there, and returns the value for NODE_PATH."""
    source, directory = CHECKOUT / "test/project", BUILD / "node"
    directory.mkdir(parents=True, exist_ok=True)
    installed = directory / "installed.json"
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (installed.exists() and filecmp.cmp(installed, source / "package-lock.json")):
            for name in ("package.json", "package-lock.json"):
                shutil.copy(source / name, directory)
            run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=directory)
            shutil.copy(source / "package-lock.json", installed)
    return directory / "node_modules"
