"""A bucket's server and credentials, from AWS's usual variables and files.

Only keys that the user has written down count. No metadata service is asked, and no program run.
"""

import configparser
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from recalld.core.places.errors import PlaceError

_ENDPOINT = re.compile(r"https?://(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)
_REGION = re.compile(r"[A-Za-z0-9_-]+")
_KEY = re.compile(r"[!-~]*")
_KEY_NAMES = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")


@dataclass(frozen=True)
class Account:
    """Without an endpoint, the server is Amazon's."""

    endpoint: str
    region: str
    key_id: str = field(repr=False)
    secret: str = field(repr=False)
    token: str = field(repr=False)


def account(endpoint: str, environment: Mapping[str, str]) -> Account:
    """The given endpoint goes before the variables, and they go before the profile."""
    variables = {name: value.strip() for name, value in environment.items() if value.strip()}
    name = variables.get("AWS_PROFILE", "default")
    section = name if name == "default" else f"profile {name}"
    profile = {
        **_section(variables, "AWS_CONFIG_FILE", "config", section),
        **_section(variables, "AWS_SHARED_CREDENTIALS_FILE", "credentials", name),
    }
    if "AWS_ACCESS_KEY_ID" in variables:
        key_id, secret, token = (variables.get(each.upper(), "") for each in _KEY_NAMES)
    else:
        key_id, secret, token = (profile.get(each, "") for each in _KEY_NAMES)
    if not (key_id and secret and _KEY.fullmatch(key_id + secret + token)):
        raise PlaceError(
            "denied",
            "There are no usable credentials for the bucket.",
            f"Put aws_access_key_id and aws_secret_access_key under [{name}] in "
            "~/.aws/credentials, or give the daemon AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        )
    endpoint = (
        endpoint
        or variables.get("AWS_ENDPOINT_URL_S3")
        or variables.get("AWS_ENDPOINT_URL")
        or variables.get("AWS_ENDPOINT")
        or profile.get("endpoint_url", "")
    )
    if endpoint and not _ENDPOINT.fullmatch(endpoint):
        remedy = "Write it as https://host[:port], without a user or password."
        raise PlaceError("invalid", "The bucket's endpoint is not a URL of a server.", remedy)
    region = (
        variables.get("AWS_REGION")
        or variables.get("AWS_DEFAULT_REGION")
        or profile.get("region")
        or "us-east-1"
    )
    if not _REGION.fullmatch(region):
        raise PlaceError("invalid", f"{region!r} is not a region.", "Give one such as eu-west-1.")
    return Account(endpoint.rstrip("/"), region, key_id, secret, token)


def _section(variables: Mapping[str, str], variable: str, file: str, name: str) -> dict[str, str]:
    if variable not in variables and "HOME" not in variables:
        return {}
    path = variables.get(variable) or Path(variables["HOME"], ".aws", file)
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError):
        # The parser's own words quote the line, which may hold a key.
        remedy = "Save it as UTF-8, with `name = value` lines under a [heading]."
        raise PlaceError("denied", f"{path} cannot be understood.", remedy) from None
    return dict(parser[name]) if name in parser else {}
