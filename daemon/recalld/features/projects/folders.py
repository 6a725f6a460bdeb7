"""What the file system says about a folder. It reads git's files, and runs no program."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from recalld.core.host import platform

CONFIG_NAME = ".recalld.toml"

_GIT_FILE_BYTES_MAX = 2**20
_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_SCHEME_USER_AND_PORT = re.compile(r"^\w[\w+]*://(?:[^/]*@)?([^/]*?)(?::\d+)?(?=/)|^[^/]*@")


@dataclass(frozen=True)
class Folder:
    """`root` is the top of the worktree, and `main` that of the repository's first one."""

    cwd: str
    root: str
    main: str
    exists: bool
    birthmark: str | None = None
    origin: str | None = None
    branch: str | None = None


def probe(cwd: str) -> Folder:
    path = Path(os.path.realpath(cwd))
    exists = os.path.isdir(path)
    # A home folder kept in git would otherwise make one project of everything in it.
    above = [each for each in path.parents if each not in (Path.home(), Path("/"))]
    for root in (path, *above):
        with suppress(OSError):
            if git := _git_folder(root):
                return _repository(path, root, git, exists)
    root = next((each for each in (path, *above) if os.path.isfile(each / CONFIG_NAME)), path)
    birthmark = platform.birthmark(root) if exists else None
    return Folder(str(path), str(root), str(root), exists, birthmark)


def _git_folder(root: Path) -> Path | None:
    marker = root / ".git"
    if marker.is_file() and (link := _text(marker)).startswith("gitdir:"):
        return (root / link.removeprefix("gitdir:").strip()).resolve(strict=True)
    # Sandboxes leave empty .git folders behind, which git ignores too.
    return marker.resolve() if (marker / "HEAD").is_file() else None


def _repository(path: Path, root: Path, git: Path, exists: bool) -> Folder:
    shared = (git / _text(git / "commondir")).resolve()
    # A submodule's git folder lies in its parent's; a bare repository has no main worktree.
    main = shared.parent if shared.name in (".git", ".bare") else root if shared == git else shared
    head = _text(git / "HEAD")
    branch = head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None
    origin = _ORIGIN.search(_text(shared / "config"))
    remote = _remote(origin[1], main) if origin else None
    return Folder(
        str(path), str(root), str(main), exists, platform.birthmark(shared), remote, branch
    )


def _remote(url: str, main: Path) -> str:
    """The same for ssh and https, and hashed because a URL may hold a password."""
    bare = _SCHEME_USER_AND_PORT.sub(r"\1", url)
    place = os.path.normpath(main / url) if url.startswith(".") else bare
    plain = place.replace(":", "/").rstrip("/").removesuffix(".git").lower()
    return hashlib.sha256(plain.encode()).hexdigest()[:16]


def _text(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_GIT_FILE_BYTES_MAX).replace("\0", "").strip()
