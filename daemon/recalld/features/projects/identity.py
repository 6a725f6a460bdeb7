import hashlib
import os
from collections.abc import Sequence

from msgspec.structs import replace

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
        if deepest and deepest.origin and not (folder.repository or folder.origin):
            return deepest
    same = (
        [place for place in known if folder.birthmark and place.birthmark == folder.birthmark]
        or [place for place in known if folder.origin and place.origin == folder.origin]
        or [place for place in known if _restored(place, folder, known)]
    )
    if same and folder.origin and not (folder.exists or folder.repository):
        # Known only by its remote, it is taken for a worktree of the latest clone.
        return replace(same[0], root=folder.root)
    # A name that was taken from a remote gives way to a real folder's.
    named = [place for place in same if place.birthmark or not folder.birthmark]
    own = folder.name or os.path.basename(folder.main).removesuffix(".git") or "root"
    name = named[0].name if named else own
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
