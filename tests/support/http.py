"""A scripted site on loopback, and a line of an evaluator. conftest.py offers the fixtures."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

import pytest_isplay as isplay
from pytest_isplay.calls.stand_ins import StandIns
from pytest_isplay.harness import door
from pytest_isplay.harness.conditions import conditions_for
from pytest_isplay.project.project import Project
from pytest_isplay.sandbox.access import Connect
from pytest_isplay.sandbox.policy import Policy
from tests.support.live import Server


@pytest.fixture
def site(box, monkeypatch):
    """`replies` holds a status, headers and a body or its chunks. A function among the chunks is called."""
    site = SimpleNamespace(replies=[], seen=[])

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def answer(self):
            site.seen.append((self.command, self.path, self.rfile.read(int(self.headers.get("content-length", 0)))))
            status, headers, body = site.replies.pop(0) if site.replies else (200, {}, b'{"ok": true}')
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            for chunk in body if isinstance(body, list) else [body]:
                chunk() if callable(chunk) else self.wfile.write(chunk)

        do_GET = do_POST = do_CONNECT = answer  # noqa: N815

    monkeypatch.setenv("no_proxy", "*")
    server = Server(Handler)
    site.url, site.address = server.url, server.url.removeprefix("http://")
    yield site
    server.stop()


@pytest.fixture
def foreign(monkeypatch):
    """The guard takes this process's servers for another's, though it lets them answer."""
    is_own = Policy._is_own
    monkeypatch.setattr(Policy, "_is_own", lambda self, access: access.source and is_own(self, Connect(access.source)))


@contextmanager
def evaluating(box, answers=None, *, settings="", file="isplay.toml", built_in=False):
    """Run the block as a line of an evaluator, and give the list that then holds its calls."""
    box.write({file: settings})
    project, calls = Project(box.path / file), []
    project.check_config()
    stand_ins = StandIns(project, None, takes_every_request=built_in)
    with door.open(project, "block", conditions_for(project, stand_ins)):
        stand_ins.begin_line(answers or {})
        yield calls
    calls += stand_ins.end_line()


def both(site, agent):
    """Record an agent and replay it exactly. Gives its calls, and what it returned."""
    with isplay.record("run.jsonl", capture=["http"], overwrite=True) as recording:
        first = agent()
    site.seen.clear()
    with isplay.replay("run.jsonl") as run:
        assert agent() == first
    assert (run.comparability, site.seen, recording.complaints) == ("exact", [], []), run.difference
    return recording.calls, first
