"""Gather the settings from a YAML file, the environment and the command line."""

import logging
import operator
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from monitor.config.settings import BadSetting, Settings
from monitor.errors import MonitorError
from monitor.text import excerpt, printable

log = logging.getLogger(__name__)

Keys = tuple[str | int, ...]

_PREFIX = "MONITOR_"
_SECRET_SECTIONS = (("kafka", "properties"), ("schema_registry",))
_REFERENCE = re.compile(r"\$\{(env|file):([^}]*)\}")
# Kubernetes sets these for each service whose name starts with "monitor".
_SERVICE_LINK = re.compile(r"\w+_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_ADDR|_PROTO)?)?)")
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0"), False
)
_LIMITS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "ge": (">=", operator.ge),
    "gt": (">", operator.gt),
    "le": ("<=", operator.le),
    "lt": ("<", operator.lt),
    "min_length": (">=", operator.ge),
    "max_length": ("<=", operator.le),
}
_ROOT = inspect.type_info(Settings)


class _Invalid(Exception):
    def __init__(self, keys: Keys, problem: str) -> None:
        self.keys = keys
        self.problem = problem


def _options(kind: inspect.Type) -> dict[type, Any]:
    """The types that a setting may have, keyed by the class that describes each."""
    return {type(option): option for option in (kind.types if isinstance(kind, inspect.UnionType) else [kind])}


def _leaves(kind: inspect.Type, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], inspect.Type]]:
    if section := _options(kind).get(inspect.StructType):
        for field in section.fields:
            yield from _leaves(field.type, (*keys, field.encode_name))
    else:
        yield keys, kind


VARIABLES = {"_".join(("monitor", *keys)).upper(): (keys, kind) for keys, kind in _leaves(_ROOT)}
# The image sets these, for which the usual defaults do not suit a container.
_DEFAULTS = ("MONITOR_LISTEN", "MONITOR_STATE_DIR")


def default_variable(variable: str) -> str:
    """The variable that gives the same setting, but yields to a settings file."""
    return variable.replace(_PREFIX, f"{_PREFIX}DEFAULT_", 1)


def load_settings(
    config: Path | Mapping[str, object] | None,
    overrides: Mapping[str, object] = {},
    environ: Mapping[str, str] = os.environ,
    flag_variables: Collection[str] = (),
    origin: str = "command line",
) -> Settings:
    """`overrides`, keyed by dotted setting, win over MONITOR_* variables, which win over the file or mapping.

    A command gives the variables of its flags too, and is then warned of any other.
    """
    origins: dict[Keys, str] = {(): str(config) if isinstance(config, Path) else "config"} if config else {}
    try:
        tree = _read_file(config) if isinstance(config, Path) else _as_tree(config or {})
        for variable in _DEFAULTS:
            [key], _ = VARIABLES[variable]
            if tree.get(key) is None and (text := environ.get(default_variable(variable), "").strip()):
                tree[key] = text
        for variable, (keys, kind) in VARIABLES.items():
            if text := environ.get(variable, "").strip():
                origins[keys] = variable
                _put(tree, keys, _from_variable(text, kind, keys))
        for dotted, value in overrides.items():
            if value not in (None, ()):
                keys = tuple(dotted.split("."))
                origins[keys] = origin
                _put(tree, keys, value)
        if flag_variables:
            _warn_of_unknown_variables(environ, [*VARIABLES, *map(default_variable, _DEFAULTS), *flag_variables], tree)
        settings: Settings = _build(tree, _ROOT, (), environ)
    except _Invalid as error:
        raise MonitorError(printable(f"{_blame(error.keys, origins)}: {error.problem}")) from None
    return settings


def _warn_of_unknown_variables(environ: Mapping[str, str], known: list[str], tree: object) -> None:
    secrets = {name for scheme, name in _REFERENCE.findall(repr(tree)) if scheme == "env"}
    for name in sorted(environ.keys() - known - secrets):
        if name.upper().startswith(_PREFIX) and environ[name].strip() and not _SERVICE_LINK.fullmatch(name):
            near = get_close_matches(name.upper().removeprefix(_PREFIX), [each.removeprefix(_PREFIX) for each in known])
            advice = f"; did you mean {_PREFIX}{near[0]}?" if near else "."
            log.warning("The variable %s is not a setting, and is ignored%s", name, advice)


def _blame(keys: Keys, origins: Mapping[Keys, str]) -> str:
    """Where a setting came from; for a section, wherever any part of it came from."""
    around = [name for at, name in origins.items() if keys[: len(at)] == at]
    within = [name for at, name in origins.items() if at[: len(keys)] == keys]
    return " or ".join(dict.fromkeys(around[-1:] + within)) or "settings"


def _name(keys: Keys) -> str:
    # A mistyped `password:secret` or `password=secret` is all key to YAML.
    parts = (f"[{key}]" if isinstance(key, int) else "." + re.split("[:=]", key)[0] for key in keys)
    return f"`{''.join(parts)[1:]}`" if keys else "the top level"


def _is_secret(keys: Keys) -> bool:
    return any(keys[: len(section)] == section for section in _SECRET_SECTIONS)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        tree = _parse_yaml(path.read_text("utf-8-sig"), ())
    except OSError as error:
        raise _Invalid((), f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise _Invalid((), "is not UTF-8 text: save it as UTF-8") from None
    if not isinstance(tree, dict | None):
        raise _Invalid((), "must hold `key: value` lines, with a space after each colon")
    return tree or {}


def _as_tree(value: Any) -> Any:
    """A copy, with text for keys, as a file gives them."""
    if isinstance(value, Mapping):
        return {str(key): _as_tree(item) for key, item in value.items()}
    return list(map(_as_tree, value)) if isinstance(value, list | tuple) else value


def _parse_yaml(text: str, keys: Keys) -> object:
    try:
        documents = [_plain(node, keys) for node in yaml.compose_all(text, yaml.BaseLoader)]
    except yaml.MarkedYAMLError as error:
        # PyYAML's own words quote the text, which may be a password.
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        places = dict.fromkeys(f"line {mark.line + 1}, column {mark.column + 1}" for mark in marks)
        tab = text[marks[0].index :].startswith("\t")
        advice = "use spaces, not tabs" if tab else "check the indentation, and quote values that hold punctuation"
        raise _Invalid(keys, f"is not valid YAML at {', in what starts at '.join(places)}: {advice}") from None
    except (yaml.YAMLError, ValueError):
        raise _Invalid(keys, "holds a character that YAML forbids: save it as plain UTF-8 text") from None
    except RecursionError:
        raise _Invalid(keys, "is nested too deeply, or an alias refers to itself") from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise _Invalid(keys, "holds several YAML documents: remove the `---` between them")
    return documents[0] if documents else None


def _plain(node: yaml.Node, keys: Keys) -> object:
    """Lists, mappings, None and text. YAML's own typing would turn the classes 007 and NO into 7 and False."""
    if not node.tag.startswith("tag:yaml.org"):
        raise _Invalid(keys, f"line {node.start_mark.line + 1}: put quotes around a value that starts with `!`")
    if isinstance(node, yaml.ScalarNode):
        return None if node.style is None and node.value in _NULLS else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*keys, index)) for index, item in enumerate(node.value)]
    own: dict[str, object] = {}
    for key, value in node.value:
        line = f"line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise _Invalid(keys, f"{line}: a key in {_name(keys)} is not plain text")
        if key.value in own:
            raise _Invalid(keys, f"{line}: {_name((*keys, key.value))} is set twice")
        own[key.value] = _plain(value, (*keys, key.value))
    merged = own.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise _Invalid(keys, f"`<<` in {_name(keys)} must refer to a mapping")
        own = defaults | own
    return own


def _from_variable(text: str, kind: inspect.Type, keys: Keys) -> object:
    options = _options(kind)
    takes_list = inspect.ListType in options and inspect.StrType not in options
    if text.startswith(("[", "{")) and (takes_list or inspect.DictType in options):
        return _parse_yaml(text, keys)
    if takes_list:
        return [item.strip() for item in text.split(",") if item.strip()]
    return text


def _put(tree: dict[str, Any], keys: tuple[str, ...], value: object) -> None:
    for depth, key in enumerate(keys[:-1], 1):
        if tree.get(key) is None:
            tree[key] = {}
        tree = tree[key]
        if not isinstance(tree, dict):
            raise _Invalid(keys[:depth], f"{_name(keys[:depth])} must be a mapping of `key: value` lines")
    tree[keys[-1]] = value


def _build(value: object, kind: inspect.Type, keys: Keys, environ: Mapping[str, str]) -> Any:
    """Give a value the type that its setting declares."""
    options = _options(kind)
    if isinstance(value, msgspec.Struct) or (value is None and inspect.NoneType in options):
        return value
    if value is None:
        # After an unquoted comma, the rest of a password turns up as a key with no value.
        raise _Invalid(keys, f"an entry of {_name(keys[:-1])} has no value")
    if isinstance(value, dict) and (section := options.get(inspect.StructType)):
        return _section(value, section, keys, environ)
    if isinstance(value, dict) and (mapping := options.get(inspect.DictType)):
        return {key: _build(item, mapping.value_type, (*keys, key), environ) for key, item in value.items()}
    is_list = isinstance(value, list | tuple)
    if (listing := options.get(inspect.ListType)) and (is_list or inspect.StrType not in options):
        items = value if isinstance(value, list | tuple) else [value]
        _check_limits(len(items), "a list of length", listing, keys)
        return [_build(item, listing.item_type, (*keys, index), environ) for index, item in enumerate(items)]
    if is_list or isinstance(value, dict):
        nested = options.keys() & {inspect.StructType, inspect.DictType}
        raise _Invalid(keys, f"{_name(keys)} must be {'a mapping, not a list' if nested else 'a single value'}")
    text = _expand(str(value), keys, environ) if _is_secret(keys) else str(value)
    scalar = _scalar(text, options, keys)
    for option in options.values():
        if isinstance(option, inspect.StrType):
            _check_limits(len(text), "text of length", option, keys)
        elif isinstance(option, inspect.IntType | inspect.FloatType):
            _check_limits(scalar, "a number", option, keys)
    return scalar


def _scalar(text: str, options: Mapping[type, Any], keys: Keys) -> object:
    if inspect.StrType in options:
        return text
    expected = "a mapping of `key: value` lines"
    try:
        if inspect.BoolType in options:
            expected = "true or false"
            return _BOOLEANS[text.lower()]
        if inspect.IntType in options:
            expected = "a whole number"
            return int(text)
        if inspect.FloatType in options:
            expected = "a number such as 0.5"
            return float(text)
        if choices := options.get(inspect.LiteralType):
            expected = "one of " + ", ".join(choices.values)
            return {choice: choice for choice in choices.values}[text.lower()]
    except (KeyError, ValueError):
        expected += f", not {excerpt(text)}"
    raise _Invalid(keys, f"{_name(keys)} must be {expected}")


def _section(given: dict[str, object], section: inspect.StructType, keys: Keys, environ: Mapping[str, str]) -> object:
    fields = {field.encode_name: field for field in section.fields}
    values = {}
    for key, value in given.items():
        if key not in fields:
            raise _unknown(keys, key, value, list(fields))
        if value is not None:
            values[key] = _build(value, fields[key].type, (*keys, key), environ)
    for key, field in fields.items():
        if field.required and key not in values:
            raise _Invalid(keys, f"{_name((*keys, key))} is required")
    try:
        return msgspec.convert(values, section.cls, strict=False)
    except msgspec.ValidationError as error:
        at = (*keys, error.__cause__.setting) if isinstance(error.__cause__, BadSetting) else keys
        raise _Invalid(at, f"{_name(at)}: {error}" if at else str(error)) from None


def _check_limits(size: Any, noun: str, kind: inspect.Type, keys: Keys) -> None:
    """Holds a number, or a length, to the limits that its setting's type declares."""
    for name, (sign, holds) in _LIMITS.items():
        if (limit := getattr(kind, name, None)) is not None and not holds(size, limit):
            raise _Invalid(keys, f"{_name(keys)} must be {noun} {sign} {type(size)(limit)}")


def _unknown(keys: Keys, key: str, value: object, known: list[str]) -> _Invalid:
    spelled = key.lower().replace("-", "_")
    misplaced = [at for at, _ in _leaves(_ROOT) if spelled in (at[-1], ".".join(at))]
    near = [(*keys, name) for name in get_close_matches(spelled, known, n=1)]
    if guesses := (near if spelled in known else misplaced or near):
        advice = f"did you mean {' or '.join(map(_name, guesses))}?"
        if "." in key:
            advice += " Write it as nested keys."
    else:
        advice = f"{_name(keys)} takes {', '.join(known)}"
    hidden = _is_secret(keys) and value is None
    subject = f"a key in {_name(keys)}" if hidden else _name((*keys, key))
    return _Invalid((*keys, key), f"{subject} is not a setting; {advice}")


def _expand(text: str, keys: Keys, environ: Mapping[str, str]) -> str:
    def look_up(reference: re.Match[str]) -> str:
        scheme, name = reference.groups()
        try:
            return environ[name] if scheme == "env" else Path(name).read_text("utf-8-sig").rstrip("\n")
        except KeyError:
            problem = f"the variable {name}, which is not set"
        except OSError as error:
            problem = f"the file {name}, which cannot be read: {error.strerror}"
        except ValueError:
            problem = f"the file {name}, which is not UTF-8 text"
        raise _Invalid(keys, f"{_name(keys)} refers to {problem}")

    return _REFERENCE.sub(look_up, text)
