import hashlib
import os
from collections.abc import Sequence

from recalld.features.projects.events import Seen
from recalld.features.projects.folders import Folder


def identify(folder: Folder, known: Sequence[Seen]) -> Seen:
    """The project at `folder`, given the places seen before that share a mark, newest first.

    The same folder under any name comes first, then a clone of the same remote, then the same
    path. A name alone, or a shared first commit, says nothing: templates have both.
    """
    if not folder.exists:
        inside = [place for place in known if _contains(place.root, folder.cwd)]
        deepest = max(inside, key=lambda place: len(place.root), default=None)
        # A removed worktree is still its repository's, but a folder is not its plain parent's.
        if deepest and (deepest.root == folder.cwd or deepest.root != deepest.main):
            return deepest
    same = (
        [place for place in known if folder.birthmark and place.birthmark == folder.birthmark]
        or [place for place in known if folder.origin and place.origin == folder.origin]
        or [place for place in known if _restored(place, folder, known)]
    )
    name = same[0].name if same else os.path.basename(folder.main).removesuffix(".git") or "root"
    unique = hashlib.sha256(f"{folder.main}\0{folder.birthmark}".encode()).hexdigest()[:10]
    return Seen(
        project=same[0].project if same else f"{name}-{unique}",
        name=name,
        root=folder.root,
        main=folder.main,
        birthmark=folder.birthmark,
        origin=folder.origin,
    )


def named_project(local_name: str) -> str:
    return f"name:{local_name}"


def _restored(place: Seen, folder: Folder, known: Sequence[Seen]) -> bool:
    """Whether another folder at a known path is the same project, put there again."""
    if place.main != folder.main or (place.origin and folder.origin):
        return False
    latest = next(other for other in known if other.birthmark == place.birthmark)
    return not place.birthmark or latest.main == place.main


def _contains(root: str, path: str) -> bool:
    return path == root or path.startswith(f"{root}/")
