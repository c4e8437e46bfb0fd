"""Many small replays in one pytest run: each statement is the `append` of a timeline of its own."""

import re
import textwrap

HEAD = """\
import asyncio, concurrent.futures, contextlib, logging, multiprocessing, multiprocessing.pool, os, pathlib, shutil
import socket, sqlite3, subprocess, sys, tempfile, threading, time
import pytest_isplay as isplay
ROOT = pathlib.Path(__file__).parent
def connect(port):
    with contextlib.suppress(Exception), socket.create_connection(("127.0.0.1", port)) as connection:
        connection.recv(1)
"""
EXPECTED = {"format": 1, "observations": 1, "state": {"value": "ok"}, "outputs": [], "violations": []}


def write_trials(box, statements, top="", settings="", takes=""):
    """A statement passes if it leaves `self.value` as "ok". `takes` is a fixture, which it finds as `self.given`."""
    methods = "".join(f"    def {name}(self):\n{_block(code, 2)}" for name, code in statements.items())
    app = (
        f"{HEAD}{_block(top, 0)}class App:\n    value = 'ok'\n"
        f"    def __init__(self, {takes}): self.given = {takes or None}\n"
        "    def append(self, event): return getattr(self, event['kind'])()\n"
        f"    def snapshot(self): return {{'value': self.value}}\n{methods}"
    )
    box.write({"app.py": app, "isplay.toml": f"evaluator = 'app:App'\n{settings}"})
    for name in statements:
        box.write({f"fixtures/{name}.jsonl": [{"kind": name}], f"fixtures/{name}.expected.json": EXPECTED})
    return box


def _block(code, depth):
    return textwrap.indent(textwrap.dedent(code).strip("\n").rstrip(), "    " * depth) + "\n"


def failures(run):
    """The report of each timeline that failed, by its name."""
    parts = re.split(r"^_+ (\w+)\.jsonl: golden _+$", run.stdout.partition("short test summary")[0], flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def assert_all_fail(box, cases, *args, top="", settings="", takes="", **expected):
    """Each case is a statement, and then what its report must say."""
    write_trials(box, {name: case[0] for name, case in cases.items()}, top, settings, takes)
    reports = failures(box.pytest(*args, exits=1, **expected))
    assert sorted(reports) == sorted(cases)
    for name, (_, *says) in cases.items():
        for text in says:
            assert text in reports[name], reports[name]


def assert_all_pass(box, statements, *args, top="", settings="", takes="", **expected):
    write_trials(box, statements, top, settings, takes).pytest(*args, passed=len(statements), **expected)
