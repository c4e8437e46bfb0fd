"""The source of one table: its rows, its indexes, and the two functions that change them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_isplay.engine.plan import TablePlan
from pytest_isplay.engine.source import Module, function, indent, key_of


@dataclass
class Reactions:
    """What views need done when a `row` comes or leaves."""

    on_add: list[str] = field(default_factory=list)
    on_remove: list[str] = field(default_factory=list)
    sorted_columns: set[int] = field(default_factory=set)
    """Those whose index also keeps its keys in order."""


class _Index(NamedTuple):
    creation: str
    link: list[str]
    unlink: list[str]


def table_source(module: Module, table: TablePlan, reactions: Reactions) -> list[str]:
    """Call this last, when every join has asked for its indexes."""
    if table.role == "tally":
        return function(module.name("wake", table), "row", reactions.on_add)
    rows, add, remove = (module.name(prefix, table) for prefix in ("rows", "add", "remove"))
    name, log = module.constant(table.name), "hidden" if table.name.startswith("#") else "changes"
    by_key = None if table.key is None else module.index(table, table.key)
    indexes = list(_indexes(module, table, reactions))
    noted = [f"fact = ({name}, row)", *(["intents.append(fact)"] if table.role == "intent" else [])]
    # Views are woken while the row is present, so that a join of the table with itself finds it.
    adding = [
        *noted,
        f"if not {log}.setdefault(fact, True): del {log}[fact]",
        f"{rows}[row] = None",
        *(["alone = (row,)"] if indexes else []),
        *(line for index in indexes for line in index.link),
        "if wake:",
        *indent(reactions.on_add or ["pass"]),
    ]
    removing = [
        "if wake:",
        *indent(reactions.on_remove or ["pass"]),
        *noted,
        f"if {log}.setdefault(fact, False): del {log}[fact]",
        f"del {rows}[row]",
        *(line for index in indexes for line in index.unlink),
    ]
    return [
        f"{rows} = {{}}",
        *(index.creation for index in indexes),
        *function(add, "row, wake=True", adding),
        *function(remove, "row, wake=True", removing),
        f"{module.name('table', table)} = Table({name}, {rows}, {add}, {remove}, {table.key!r}, {by_key})",
    ]


def _indexes(module: Module, table: TablePlan, reactions: Reactions) -> Iterator[_Index]:
    """See `runtime.crowd` for their buckets."""
    for columns, index in module.indexes.get(table, {}).items():
        key = f"key = {key_of([f'row[{column}]' for column in columns])}"
        creation = f"{index} = {{}}"
        link = [key, f"if {index}.setdefault(key, alone) is not alone: crowd({index}, key, row)"]
        unlink = [key, f"if len({index}[key]) > 1: del {index}[key][row]", "else:", f" del {index}[key]"]
        if len(columns) == 1 and columns[0] in reactions.sorted_columns:
            creation += f"; {index}_sorted = []"
            link.append(f"else: insort({index}_sorted, key)")
            unlink.append(f" del {index}_sorted[bisect_left({index}_sorted, key)]")
        yield _Index(creation, link, unlink)
