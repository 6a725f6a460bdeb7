"""Variables in cases, and matching a value against an expected part of it."""

import re

ANY = "$any"


def expand(value, variables):
    match value:
        case {"$repeat": [text, times]}:
            return text * times
        case dict():
            return {key: expand(item, variables) for key, item in value.items()}
        case list():
            return [expand(item, variables) for item in value]
        case str() if whole := re.fullmatch(r"\$\{(\w+)\}", value):
            return variables[whole[1]]
        case str():
            return re.sub(r"\$\{(\w+)\}", lambda found: str(variables[found[1]]), value)
    return value


def mismatch(actual, expected, path="$"):
    """The first difference in words, or None."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        parts = [(actual.get(key), item, f"{path}.{key}") for key, item in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        parts = [(actual[index], item, f"{path}.{index}") for index, item in enumerate(expected)]
    elif actual == expected or (expected == ANY and actual not in (None, "")):
        return None
    else:
        return f"{path} is {actual!r:.600}, not {expected!r:.600}"
    return next(filter(None, (mismatch(*part) for part in parts)), None)


def pick(value, path):
    for key in path.split("."):
        value = value[int(key) if isinstance(value, list) else key]
    return value
