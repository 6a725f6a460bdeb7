"""What the file system says about a folder. It reads git's files, and runs no program."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recalld.core.host import platform
from recalld.features.projects import layouts

CONFIG_NAME = ".recalld.toml"

_GIT_FILE_BYTES_MAX = 2**20
_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_SCHEME_USER_AND_PORT = re.compile(r"^\w[\w+]*://(?:[^/]*@)?([^/]*?)(?::\d+)?(?=/)|^[^/]*@")
_REPOSITORY_NAME = re.compile(r"/(\w[\w.-]{0,99}?)(?:\.git)?/?\Z")


@dataclass(frozen=True)
class Folder:
    """`root` is the top of the worktree, and `main` that of the repository's first one.

    It is `outermost` if its repository lies in no other. `name` is what its remote calls it.
    """

    cwd: str
    root: str
    main: str
    exists: bool
    birthmark: str | None = None
    origin: str | None = None
    branch: str | None = None
    repository: bool = False
    outermost: bool = False
    name: str | None = None


def probe(cwd: str) -> Folder:
    folder = _on_disk(Path(os.path.realpath(cwd)))
    worktree = None if folder.exists else layouts.worktree_of(folder.cwd)
    if not worktree or os.path.lexists(worktree.root):
        return folder
    main = folder.main if folder.repository else worktree.main or worktree.root
    return replace(folder, root=worktree.root, main=main, branch=None)


def with_remote(folder: Folder | None, url: str | None) -> Folder | None:
    """A transcript's word on the remote counts only where there is no folder left to ask."""
    if not folder or not url or folder.exists or folder.repository:
        return folder
    name = _REPOSITORY_NAME.search(url)
    return replace(folder, origin=_remote(url, Path(folder.main)), name=name[1] if name else None)


def _above(path: Path) -> list[Path]:
    # A home folder kept in git would otherwise make one project of everything in it.
    return [each for each in path.parents if each not in (Path.home(), Path("/"))]


def _on_disk(path: Path) -> Folder:
    exists, above = os.path.isdir(path), _above(path)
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
    birthmark = platform.birthmark(shared)
    nested = any(os.path.isfile(each / ".git/HEAD") for each in _above(main))
    return Folder(
        *(str(path), str(root), str(main), exists, birthmark, remote, branch),
        repository=True,
        outermost=not nested,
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
