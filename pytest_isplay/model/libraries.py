"""Other libraries' objects as simpler ones. They are known by their classes' names, so none is imported."""

import dataclasses
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import UNSET, Struct


class UnloadedError(Exception):
    """A column's value isn't in the object, and its database can't be asked."""


@lru_cache(maxsize=1024)
def simplifier(kind: type) -> Callable[[Any], object] | None:
    if hasattr(kind, "_sa_class_manager"):
        return _mapped_object
    if dataclasses.is_dataclass(kind):
        return lambda value: {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(kind, "model_dump"):
        return lambda value: value.model_dump()
    if hasattr(kind, "__attrs_attrs__"):
        return lambda value: {field.name: getattr(value, field.name) for field in value.__attrs_attrs__}
    if issubclass(kind, Struct):
        return lambda value: {
            name: item for name in kind.__struct_fields__ if (item := getattr(value, name)) is not UNSET
        }
    names = (f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__)
    return next((_BY_NAME[name] for name in names if name in _BY_NAME), None)


def is_lazy(value: Any) -> bool:
    """Whether simplifying it would use up a cursor or ask a database."""
    simplify = simplifier(value.__class__)
    if simplify is _mapped_object:
        state = value._sa_instance_state
        read = state.mapper.attrs if dataclasses.is_dataclass(value) else state.mapper.column_attrs
        return bool(state.persistent and state.unloaded.intersection(read.keys()))
    if simplify is _BY_NAME["django.Model"]:
        return bool(value.get_deferred_fields())
    return simplify is list or (simplify is _queryset and value._result_cache is None)


def _mapped_object(value: Any) -> object:
    mapper = value._sa_instance_state.mapper
    columns = {column.key: _column(value, column.key) for column in mapper.column_attrs}
    if dataclasses.is_dataclass(value):
        endless = {link.key for link in mapper.relationships if link.back_populates}
        return {
            field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.name not in endless
        }
    return value.model_dump() if hasattr(value, "model_dump") else columns


def _column(value: Any, name: str) -> object:
    """A commit expires every column, so each is read as the user's code would read it."""
    try:
        return getattr(value, name)
    except Exception as error:
        raise UnloadedError(f"`{type(value).__name__}.{name}` ({type(error).__name__})") from None


def _queryset(rows: Any) -> object:
    # Reading a queryset fills its cache, and one that the evaluator keeps would never change again.
    return list(rows.all() if rows._result_cache is None else rows)


_BY_NAME: dict[str, Callable[[Any], object]] = {
    "django.Model": lambda row: {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields},
    "django.QuerySet": _queryset,
    "django.RawQuerySet": list,
    "django.FieldFile": lambda file: file.name or "",
    "django.Promise": str,
    "sqlalchemy.Row": lambda row: dict(row._mapping),
    "sqlalchemy.Result": list,
    "sqlalchemy.ScalarResult": list,
    "sqlalchemy.MappingResult": list,
    "sqlalchemy.Query": list,
}
