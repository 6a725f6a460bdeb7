"""Running the checks."""

from collections.abc import Callable, Collection, Iterator
from typing import Literal

import msgspec

from recalld_adapter.conformance.checks import REQUIRED
from recalld_adapter.conformance.reuse import OPTIONAL
from recalld_adapter.conformance.rig import Failure, Rig, expect
from recalld_protocol.adapters import CAPABILITIES, CONTRACT
from recalld_protocol.errors import Refusal

NAMES = [check.__name__ for check in (*REQUIRED, *OPTIONAL)]


class Result(msgspec.Struct):
    """`detail` is what holds, or else what went wrong."""

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str


class _Hello(msgspec.Struct):
    contract: int
    capabilities: dict[str, int] = {}


def run(rig: Rig, only: Collection[str] = ()) -> Iterator[Result]:
    """Nothing else is tried of an adapter that keeps another contract."""
    try:
        declared = _declared(rig)
    except Failure as failure:
        rig.end_adapter()
        yield Result("contract", "failed", str(failure))
        return
    yield Result("contract", "passed", f"It keeps contract {CONTRACT}.")
    for check in (*REQUIRED, *OPTIONAL):
        name = check.__name__
        if only and name not in only:
            continue
        if check in OPTIONAL and name not in declared:
            yield Result(name, "skipped", "It does not declare this capability.")
        else:
            yield _result(rig, check)


def _declared(rig: Rig) -> Collection[str]:
    try:
        hello = msgspec.convert(rig.ask("hello"), _Hello)
    except msgspec.ValidationError as error:
        raise Failure(f"Its answer to `hello` is wrong: {error}.") from error
    expect(hello.contract == CONTRACT, f"It keeps contract {hello.contract}, not {CONTRACT}.")
    for name, version in hello.capabilities.items():
        expect(CAPABILITIES.get(name) == version, f"There is no version {version} of {name}.")
    return hello.capabilities


def _result(rig: Rig, check: Callable[[Rig], None]) -> Result:
    rig.reset()
    try:
        check(rig)
        rig.ask("close")
    except (Failure, Refusal) as failure:
        detail = str(failure)
    except (LookupError, TypeError, AttributeError) as error:
        detail = f"What it sent does not have the API's shape: {error!r}."
    else:
        return Result(check.__name__, "passed", check.__doc__ or "")
    rig.end_adapter()
    return Result(check.__name__, "failed", detail)
