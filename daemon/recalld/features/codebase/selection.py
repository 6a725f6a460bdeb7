"""Which worktrees and files may be indexed, going by their names. Pure."""

import re
from pathlib import Path

from recalld.core.config import Settings
from recalld.features.codebase.settings import CodeSettings
from recalld_protocol.errors import Refusal

DEPENDENCY_FOLDERS = frozenset(
    """
    node_modules bower_components vendor third_party site-packages venv .venv .tox __pycache__
    .yarn .gradle .terraform Pods
    """.split()
)
_SECRET = re.compile(
    r"""
    (?:^|/)\.(?:ssh|aws|gnupg|kube)/
    | (?:^|/)(?:
        \.env(?:[._-][^/]*)? | \.envrc | \.dev\.vars | [._]netrc | \.npmrc | \.pypirc | \.pgpass
        | \.htpasswd | \.git-credentials | kubeconfig | id_(?:rsa|dsa|ecdsa|ed25519)[^/]*
        | \.?(?:secrets?|credentials?)(?:(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|txt|xml|properties))?
    )$
    | \.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfvars|tfvars\.json|tfstate[^/]*)$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GENERATED = re.compile(r"(?:\.lock|-lock\.(?:json|yaml)|\bgo\.sum|\.min\.(?:js|css)|\.map)$")
# Others are found out by reading them, but these are common and would use up the limits.
_BINARY = re.compile(
    r"\.(?:png|jpe?g|gif|webp|ico|svg|pdf|zip|gz|jar|woff2?|[ot]tf|mp[34]|wasm|so|pyc)$",
    re.IGNORECASE,
)


def unwanted(path: str) -> str | None:
    """Why a file is left out unread, if it is."""
    if not path.isprintable():
        return "unreadable"
    if _SECRET.search(path):
        return "secret"
    if _GENERATED.search(path) or not DEPENDENCY_FOLDERS.isdisjoint(path.split("/")[:-1]):
        return "dependency or generated"
    return "not text" if _BINARY.search(path) else None


def objection(root: str, home: Path, trusted: bool, settings: Settings) -> Refusal | None:
    if home.is_relative_to(root):
        why, hint = "it is your home folder or holds it", "Name a project's own folder."
    elif not trusted:
        why, hint = "its project is not trusted", "Run `recall trust` there."
    elif mistake := settings.closed.get(CodeSettings.table):
        why, hint = mistake, "Correct it, then run `recall config --reload`."
    elif not settings[CodeSettings].enabled:
        why, hint = "code.enabled is false", "Change that setting."
    else:
        return None
    return Refusal("forbidden", f"{root} is not indexed: {why}.", hint)
