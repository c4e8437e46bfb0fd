"""What a replay may reach because its own pytest fixtures did."""

from tests.support.harness import line
from tests.support.trials import assert_all_fail, assert_all_pass, write_trials


def test_an_address_is_open_only_to_the_replays_whose_fixture_connected(box, server):
    conftest = f"""
        import app, pytest
        @pytest.fixture(scope="session")
        def api(): app.connect({server.port})
    """
    write_trials(box, dict.fromkeys("abc", f"connect({server.port})")).write({"conftest.py": conftest})
    for name in "ac":
        box.write({f"fixtures/{name}.jsonl": f'#@mark usefixtures("api")\n{{"kind": "{name}"}}'})
    box.pytest(exits=1, says="FAILED fixtures/b.jsonl", passed=2, failed=1)
    assert server.hits == 3


def test_a_server_of_this_process_is_reached_and_may_answer(box):
    conftest = """
        import http.server, pytest, threading
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self): self.send_response(204); self.end_headers()
        @pytest.fixture
        def port():
            with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
                threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
                yield server.server_port
                server.shutdown()
    """
    statement = """
        import http.client
        with contextlib.closing(http.client.HTTPConnection("localhost", self.given)) as client:
            client.request("GET", "/"); assert client.getresponse().status == 204
    """
    assert_all_pass(box.write({"conftest.py": conftest}), {"get": statement}, takes="port")


def test_nothing_is_sent_on_a_socket_that_an_import_opened(box, server):
    top = f"""
        EARLY = socket.create_connection(("127.0.0.1", {server.port}))
        __import__("atexit").register(EARLY.close)
        TRIED = []
    """
    ways = {"send": "EARLY.send(b'x')", "sendall": "EARLY.sendall(b'x')", "sendmsg": "EARLY.sendmsg([b'x'])"}
    ways["file"] = "with EARLY.makefile('wb', 0) as file: file.write(b'x')"
    ways["only_once"] = "assert not TRIED; TRIED.append(1); EARLY.send(b'x')"
    assert_all_fail(box, {name: (way, "tried to connect") for name, way in ways.items()}, top=top)
    assert server.bytes_received == 0


def test_an_sqlite_file_that_a_fixture_opened_is_written_even_if_it_is_asked_for_late(box):
    conftest = """
        import pytest, sqlite3
        @pytest.fixture
        def database(): sqlite3.connect("test.db").close(); return "test.db"
    """
    statement = """
        with contextlib.closing(sqlite3.connect(self.given.getfixturevalue("database"))) as db:
            db.execute("create table t(n)")
    """
    assert_all_pass(box.write({"conftest.py": conftest}), {"a": statement}, takes="request", changes=["test.db"])


def test_a_replay_block_has_its_tests_reach_and_no_more(box, server):
    test = f"""
        import pytest, socket, pytest_isplay as isplay
        def connect(): socket.create_connection(("127.0.0.1", {server.port})).close()
        @pytest.fixture
        def api(): connect()
        def test_with(api):
            with isplay.replay("run.jsonl") as run: run.observe("a", {{}}); connect()
        def test_without():
            with pytest.raises(isplay.Paused, match="tried to connect"), isplay.replay("run.jsonl"): connect()
    """
    box.write({"test_it.py": test, "run.jsonl": [line("a")]}).pytest(passed=2)


GENERATING = "invariants = ['app:fine']\nfixtures = ['scenarios']\n[generate]\nscenarios = 20"


def generating(box, body, conftests):
    app = f"""
        import pathlib
        def sms(): pathlib.Path(__file__).with_name("sent").touch()
        mail = sms
        class App:
            seen = 0
            def append(self, event):
                self.seen += 1
                {body}
            def snapshot(self): return {{"seen": self.seen}}
        def fine(state): return True
    """
    box.write({"app.py": app, "isplay.toml": f"evaluator = 'app:App'\n{GENERATING}"})
    mock = (
        "import app, pytest\n@pytest.fixture(autouse=True)\ndef mock(monkeypatch): monkeypatch.setattr(app, {!r}, int)"
    )
    box.write({f"scenarios/{name}/conftest.py": mock.format(name) for name in conftests})
    box.write({f"scenarios/{name}/a.jsonl": [line(name)] for name in ("sms", "mail")})
    return box.write({"pytest.ini": "[pytest]\npythonpath = .\naddopts = --import-mode=importlib"})


def test_generated_scenarios_selected_alone_get_the_mocks_of_their_own_timelines(box):
    generating(box, "globals()[event['kind']]()", ["sms", "mail"])
    box.pytest("--isplay-verify", "isplay.toml::generated", never_says="left out", passed=1)


def test_a_generated_scenario_that_is_stopped_is_a_finding(box):
    generating(box, "if self.seen > 1: sms()", [])
    says = ["tried to write sent", "shrunk to 2 lines"]
    box.pytest("--isplay-verify", "isplay.toml::generated", exits=1, says=says, changes=...)
    assert not (box.path / "sent").exists()


def test_rules_alone_pay_for_none_of_it(refunds):
    conftest = """
        import socket, sys
        def pytest_sessionfinish():
            assert "send" not in vars(socket.socket) and "pytest_isplay.sandbox.audit" not in sys.modules
    """
    refunds.write({"conftest.py": conftest}).pytest(process=True)
