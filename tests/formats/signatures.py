"""The public names of the Python packages, each with its signature written as Python."""

import ast
import dis
import importlib
import inspect
import pkgutil
import types
import typing

PACKAGES = ("recalld_protocol", "recalld_client", "recalld_adapter")
# The daemon and the command both need these. They are not for other programs.
INSIDES = (
    "recalld_protocol.compression",
    "recalld_protocol.markers",
    "recalld_protocol.moments",
    "recalld_protocol.rules_document",
    "recalld_protocol.system",
    "recalld_protocol.times",
    "recalld_client.launchd",
    "recalld_client.rebuilding",
)
ATTRIBUTE = "attribute"

_WIDER = {
    "int": {"float"},
    "list": {"Sequence", "Collection", "Iterable"},
    "set": {"Collection", "Iterable"},
    "dict": {"Mapping"},
    "Sequence": {"Collection", "Iterable"},
    "Collection": {"Iterable"},
    "Iterator": {"Iterable"},
}


def current(*, borrowed=True):
    """With `borrowed`, what is imported or inherited counts too, since a definition may move."""
    rows = {}
    for package in map(importlib.import_module, PACKAGES):
        inside = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        names = [each.name for each in inside if "._" not in each.name and each.name not in INSIDES]
        for module in (package, *map(importlib.import_module, names)):
            for name in {*getattr(module, "__all__", ()), *_names(module, borrowed)}:
                value = None if name.startswith("_") else getattr(module, name)
                for_checkers = name == "TYPE_CHECKING" or isinstance(value, typing.TypeVar)
                if not name.startswith("_") and not for_checkers:
                    rows |= described(f"{module.__name__}.{name}", value, borrowed)
    return rows


def described(path, value, borrowed=True):
    if not (inspect.isclass(value) or inspect.isfunction(value)) or not _is_ours(value):
        return {path: ATTRIBUTE}
    rows = {path: _signature(value)}
    classes = filter(_is_ours, value.__mro__) if inspect.isclass(value) else ()
    for owner in reversed([each for each in classes if borrowed or each is value]):
        rows |= {f"{path}.{name}": ATTRIBUTE for name in _instance_attributes(owner)}
        for name in vars(owner):
            if not name.startswith("_") or name.endswith(("enter__", "exit__", "iter__", "call__")):
                member = getattr(owner, name)
                function = getattr(member, "__func__", member)
                is_method = inspect.isfunction(function)
                if is_method or name not in getattr(value, "__struct_fields__", ()) or borrowed:
                    rows[f"{path}.{name}"] = _signature(function) if is_method else ATTRIBUTE
    return rows


def breaks(old, new):
    """Where code that was written against `old` would fail, or mean something else."""
    found = [f"{path} is gone" for path in old.keys() - new.keys()]
    for path in old.keys() & new.keys():
        if old[path] not in (new[path], ATTRIBUTE):
            found += [f"{path} {change}" for change in _changes(old[path], new[path])]
    return sorted(found)


def _is_ours(value):
    return value.__module__.split(".")[0] in (*PACKAGES, "tests")


def _names(module, borrowed):
    if borrowed:
        return vars(module)
    names = []
    for node in ast.parse(inspect.getsource(module)).body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        names += [getattr(each, "id", getattr(each, "name", "_")) for each in targets]
    return names


def _instance_attributes(owner):
    initializer = vars(owner).get("__init__")
    steps = dis.get_instructions(initializer) if inspect.isfunction(initializer) else ()
    return [s.argval for s in steps if s.opname == "STORE_ATTR" and not s.argval.startswith("_")]


class _Source(str):
    __repr__ = str.__str__


def _signature(value):
    try:
        signature = inspect.signature(value)
    except ValueError:
        return ATTRIBUTE  # An exception class without a constructor of its own.
    parameters = [
        each.replace(annotation=_Source(_type(each.annotation)), default=_default(each.default))
        for each in signature.parameters.values()
    ]
    returned = "Any" if inspect.isclass(value) else _type(signature.return_annotation)
    written = inspect.Signature(parameters, return_annotation=_Source(returned))
    return f"{'async ' * inspect.iscoroutinefunction(value)}def _{written}"


def _default(value):
    literal = isinstance(value, str | bytes | int | float | None) or value == ()
    return value if literal or value is inspect.Parameter.empty else _Source("...")


def _type(kind):
    """Without module names, and the same under every version of Python."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, str | typing.ForwardRef):
        return getattr(kind, "__forward_arg__", kind)
    if isinstance(kind, list):
        return f"[{', '.join(map(_type, kind))}]"
    if origin is typing.Annotated:
        return _type(parts[0])
    if origin is typing.Literal:
        return " | ".join(sorted(map(repr, parts)))
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(map(_type, parts)))
    if parts:
        return f"{_type(origin)}[{', '.join(map(_type, parts))}]"
    plain = {None: "None", types.NoneType: "None", ...: "...", inspect.Parameter.empty: "Any"}
    return plain.get(kind) or kind.__name__


def _changes(old, new):
    if new == ATTRIBUTE:
        yield "cannot be called"
        return
    was, now = (ast.parse(f"{each}: ...").body[0] for each in (old, new))
    if type(was) is not type(now):
        yield "differs in being async"
    if not _holds(was.returns, now.returns):
        yield "returns another type"
    if (was.args.vararg and not now.args.vararg) or (was.args.kwarg and not now.args.kwarg):
        yield "takes no variable arguments"
    before, after = _arguments(was.args), _arguments(now.args)
    for way, (argument, default) in before.items():
        # An argument that can only be given by position may be renamed.
        named = argument not in was.args.posonlyargs
        if way not in after or (named and after[way][0].arg != argument.arg):
            yield f"{argument.arg} is gone or has moved"
        elif not _holds(after[way][0].annotation, argument.annotation):
            yield f"{argument.arg} has a narrower type"
        elif default and after[way][1] != default:
            yield f"{argument.arg} has another default"
    kept = {after[way][0] for way in before.keys() & after.keys()}
    for argument, default in after.values():
        if argument not in kept and not default:
            yield f"{argument.arg} is new and has no default"


def _arguments(given):
    """Each argument and its default, by every way to pass it: its position and its name."""
    positional = [*given.posonlyargs, *given.args]
    padded = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
    ways = {}
    for index, argument in enumerate([*positional, *given.kwonlyargs]):
        found = (argument, padded[index] and ast.unparse(padded[index]))
        if index < len(positional):
            ways[index] = found
        if index >= len(given.posonlyargs):
            ways[argument.arg] = found
    return ways


def _holds(wide, narrow):
    """Whether every value of the type `narrow` is one of `wide`."""
    if isinstance(narrow, ast.BinOp):
        return _holds(wide, narrow.left) and _holds(wide, narrow.right)
    if isinstance(wide, ast.BinOp):
        return _holds(wide.left, narrow) or _holds(wide.right, narrow)
    if isinstance(wide, ast.Subscript) and isinstance(narrow, ast.Subscript):
        return _holds(wide.value, narrow.value) and _holds(wide.slice, narrow.slice)
    if isinstance(wide, ast.Tuple) and isinstance(narrow, ast.Tuple):
        return len(wide.elts) == len(narrow.elts) and all(map(_holds, wide.elts, narrow.elts))
    name = ast.unparse(narrow)
    wider = {type(narrow.value).__name__} if isinstance(narrow, ast.Constant) else _WIDER.get(name)
    return ast.unparse(wide) in {name, "Any", "object", *(wider or ())}
