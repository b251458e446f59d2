"""Reading one table of mart.toml, so that a mistake is reported with its key and the valid choices."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from warehouse.errors import ModelError, suggest

_REQUIRED = sentinel("_REQUIRED")
_NAME = re.compile(r"[a-z][a-z0-9_]*")
_KINDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class Section:
    """Every key that is asked for counts as valid; `finish` reports the others."""

    def __init__(self, content: Mapping[str, Any], path: tuple[str, ...] = ()) -> None:
        self._content = content
        self._path = path
        self._asked: dict[str, None] = {}

    def __contains__(self, key: str) -> bool:
        self._asked[key] = None
        return key in self._content

    @property
    def name(self) -> str:
        return self._path[-1]

    @property
    def keys(self) -> list[str]:
        return list(self._content)

    def place(self, key: str = "") -> str:
        return "mart.toml: " + ".".join(filter(None, (*self._path, key)))

    def error(self, key: str, problem: str) -> ModelError:
        return ModelError(f"{self.place(key)} {problem}")

    def get(self, key: str, kind: type, default: Any = _REQUIRED) -> Any:
        if key not in self:
            if default is _REQUIRED:
                unread = [name for name in self._content if name not in self._asked]
                beside = f" (It has: {', '.join(unread)}.)" if unread else ""
                raise self.error("", f"needs `{key}`.{beside}")
            return default
        value = self._content[key]
        if kind is not object and type(value) is not kind and not (kind is float and type(value) is int):
            raise self.error(key, f"must be {_KINDS[kind]}, not {value!r}.")
        return value

    def choice(self, key: str, choices: Collection[Any], default: Any = _REQUIRED) -> Any:
        value = self.get(key, object, default)
        if key in self._content:
            self._require_among(key, value, choices)
        return value

    def names(self, key: str, choices: Collection[str] | None = None, default: tuple[str, ...] = ()) -> tuple[str, ...]:
        """One name or a list of them."""
        value = self.get(key, object, list(default))
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise self.error(key, f"must be a name in quotes or a list of them, not {value!r}.")
        if choices is not None:
            for name in names:
                if key not in self._content and name not in choices:
                    raise self.error("", f"needs `{key}`. {suggest(name, choices)}".rstrip())
                self._require_among(key, name, choices)
        return tuple(dict.fromkeys(names))

    def numbers(self, key: str) -> tuple[Any, ...]:
        values = self.get(key, list, [])
        if not all(type(value) in (int, float) and math.isfinite(value) for value in values):
            raise self.error(key, f"must be a list of numbers, not {values!r}.")
        return tuple(values)

    def mapping(self, key: str) -> dict[str, Any]:
        """A table of plain values."""
        values: dict[str, Any] = self.get(key, dict, {})
        if any(isinstance(value, dict | list) for value in values.values()):
            raise self.error(key, 'gives one value for each spelling, as in { cell = "mobile", "n.a." = "" }.')
        return values

    def child(self, key: str, shorthand: str | None = None) -> Section:
        """A nested table. With `shorthand`, a bare value stands for a table with that one key."""
        value = self.get(key, object, {})
        content = {shorthand: value} if shorthand and not isinstance(value, dict) else self.get(key, dict, {})
        return Section(content, (*self._path, key))

    def children(self, key: str, shorthand: str | None = None) -> Iterator[Section]:
        """The tables nested under `key`, whose names the user chose."""
        parent = self.child(key)
        for name in parent.keys:
            parent.require_name(name, name)
            yield parent.child(name, shorthand)

    def each[T](self, choices: Collection[str], read: Callable[[Section, str], T]) -> dict[str, T]:
        """Read every key, all of which must be among `choices`."""
        for key in self._content:
            if key not in choices:
                raise self.error(key, f"is not a valid key. {suggest(key, choices)}")
        return {key: read(self, key) for key in self._content}

    def require_name(self, key: str, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise self.error(
                key, f"has the name '{name}'. Use lower-case letters, digits and _, starting with a letter."
            )

    def refuse_added_columns(self, added: Iterable[str], declared: Collection[str]) -> None:
        if name := next((name for name in added if name in declared), None):
            raise self.error("columns", f"cannot have {name}, which the mart adds. Rename it, with a `headers` alias.")

    def finish(self) -> None:
        self.each(self._asked, lambda *_: None)

    def _require_among(self, key: str, value: Any, choices: Collection[Any]) -> None:
        if value not in list(choices) or isinstance(value, bool | float):
            spelt = [str(choice) for choice in choices]
            hint = "Write it without quotes." if value in spelt else suggest(str(value), spelt)
            raise self.error(key, f"cannot be {value!r}. {hint}".rstrip())
