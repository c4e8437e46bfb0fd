import socket
import sys

import pytest

import pytest_isplay as isplay
from pytest_isplay.sandbox.addresses import Address, allows
from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"


@pytest.mark.parametrize(
    ("entry", "host", "port", "allowed"),
    [
        ("localhost", "127.0.0.1", 80, True),
        ("localhost", "127.8.8.8", 1, True),
        ("localhost", "::ffff:127.0.0.1", 1, True),
        ("localhost", "app.localhost", 1, True),
        ("localhost", "/run/db.sock", None, True),
        ("localhost", "localhost.example", 1, False),
        ("localhost", "192.0.2.1", 80, False),
        ("localhost:5432", "::1", 5432, True),
        ("localhost:5432", "::1", 5433, False),
        ("localhost:5432", "/run/db.sock", None, False),
        ("127.0.0.1", "::1", 1, True),
        ("127.0.0.1", "127.0.0.2", 1, False),
        ("db:5432", "DB.", 5432, True),
        ("db:5432", "db2", 5432, False),
        ("db", "db", 1, True),
        ("*.test", "a.b.test", 443, True),
        ("*.test", "attest", 443, False),
        ("[2001:db8::1]:80", "2001:db8:0::1", 80, True),
        ("2001:db8::1", "2001:db8::1", 81, True),
        ("/run/db.sock", "/run/db.sock", None, True),
        ("/run/db.sock", "/run/other.sock", None, False),
    ],
)
def test_the_address_rule(entry, host, port, allowed):
    assert allows([Address.parse(entry)], Address(host, port)) is allowed


@pytest.mark.parametrize("entry", ["http://db", "db:port", "db:99999", "a b"])
def test_an_entry_that_is_no_address_is_an_error(box, entry):
    project(box, "pass", f"network = [{entry!r}]").pytest(exits=1, says=f"isplay.toml:2: `{entry}` isn't an address")


def project(box, call, settings=""):
    code = f"""
        import asyncio, socket, threading
        async def reach(port):
            await asyncio.wait_for(asyncio.create_task(asyncio.open_connection("127.0.0.1", port)), 5)
        def connect(port, host="127.0.0.1"):
            try:
                with socket.create_connection((host, port)) as connection: connection.recv(1)
            except Exception: pass
        class It:
            def append(self, o):
                if o["kind"] == "go":
                    {call}
            def snapshot(self): return {{"ok": True}}
    """
    files = {"isplay.toml": f"evaluator = 'app:It'\n{settings}", "app.py": code}
    return box.write({**files, "fixtures/a.jsonl": [line("wait"), line("go")]})


@pytest.mark.parametrize(
    ("call", "users_line"),
    [
        ("connect(PORT)", "app.py:6: with socket.create_connection"),
        ("t = threading.Thread(target=connect, args=[PORT]); t.start(); t.join()", "app.py:6:"),
        ("return reach(PORT)", "app.py:3: await asyncio.wait_for"),
        ("with socket.socket(type=socket.SOCK_DGRAM) as s: s.sendto(b'x', ('127.0.0.1', PORT))", "app.py:11:"),
    ],
    ids=["swallowed", "thread", "task", "datagram"],
)
def test_another_connection_fails_the_replay_before_it_is_made(box, server, call, users_line):
    project(box, call.replace("PORT", str(server.port)), "network = ['localhost:1']")
    address = f"127.0.0.1:{server.port}"
    says = [
        f"fixtures/a.jsonl:2: the replay tried to connect to {address}",
        users_line,
        f'add "{address}" to `network`',
    ]
    box.pytest(exits=1, says=says)
    box.pytest("--bless", exits=1, says="refused: replay_failed")
    assert server.hits == 0


@pytest.mark.slow
def test_the_commands_and_the_fixture_are_guarded_but_a_test_itself_and_production_are_not(box, server):
    project(box, f"connect({server.port})", "network = []")
    test = f"""
        from app import connect
        def test_guarded(isplay_replay): isplay_replay([{{"kind": "wait"}}]).append({{"kind": "go"}})
        def test_own(isplay_replay): isplay_replay([{{"kind": "wait"}}]); connect({server.port})
    """
    box.write({"test_it.py": test})
    for words in (["replay", "fixtures/a.jsonl"], ["query", "fixtures/a.jsonl", "q"], ["export", "facts"]):
        box.isplay(*words, exits=1, says="tried to connect")
    assert server.hits == 0
    box.pytest("test_it.py", "--tb=line", "-k", "own", passed=1)
    assert server.hits == 1
    box.pytest("test_it.py", "--tb=no", "-k", "guarded", exits=1, failed=1)
    isplay.load(box.path).world().append({"kind": "go"})
    assert server.hits == 2


@pytest.mark.parametrize("entry", ["localhost", "localhost:PORT", "127.0.0.1:PORT"])
def test_a_listed_address_is_reached(box, server, entry):
    project(box, f"connect({server.port}, 'localhost')", f"network = ['{entry}']".replace("PORT", str(server.port)))
    box.pytest("--bless", never_says="note:", changes=[EXPECTED])
    assert server.hits > 0


def test_a_listed_name_covers_what_it_stands_for(box, server, monkeypatch):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: real("127.0.0.1" if host == "db" else host, *rest))
    project(box, f"connect({server.port}, 'db')", f"network = ['db:{server.port}']").pytest(
        "--bless", changes=[EXPECTED]
    )
    box.edit("isplay.toml", f"db:{server.port}", "db:1").pytest(exits=1, says="tried to connect")


def test_looking_up_another_name_is_stopped_too(box):
    """Only the event is raised, so nothing is looked up even if the guard were to fail."""
    project(box, "__import__('sys').audit('socket.getaddrinfo', 'api.invalid', 443, 0, 0, 0)")
    box.pytest("--bless", exits=1, says="tried to connect to api.invalid:443")


def test_a_mapper_is_guarded_in_every_check(box, server):
    mapper = (
        f"import app, pytest_isplay as isplay\n@isplay.mapper('go', emits=[])\ndef m(o): app.connect({server.port})"
    )
    project(box, "pass").write({"isplay.toml": "mappers = ['m']\nnetwork = []", "m.py": mapper})
    box.write({"x.rules": "relation r(n: int) rule r(n) :- v{n: n}."})
    box.pytest("--isplay-verify", "--isplay-report=r.html", exits=1, says="tried to connect", changes=["r.html"])
    assert server.hits == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
def test_a_unix_socket_counts(box):
    project(box, "with socket.socket(socket.AF_UNIX) as s: s.connect(__file__ + '.sock')", "network = []")
    box.pytest(exits=1, says="app.py.sock, and was stopped")
