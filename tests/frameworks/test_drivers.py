"""The guard's adapters, each against its real library."""

import pytest

from tests.support.servers import postgres_server
from tests.support.trials import assert_all_fail, assert_all_pass

CURL = "curl = pycurl.Curl(); curl.setopt(curl.PROXY, ''); curl.setopt(curl.URL, 'http://127.0.0.1:PORT/'); "
CLIENTS = {
    "psycopg": [
        "psycopg.connect(host='127.0.0.1', port=PORT)",
        "return psycopg.AsyncConnection.connect('postgresql://127.0.0.1:PORT/dev')",
    ],
    "psycopg2": ["psycopg2.connect(host='127.0.0.1', port=PORT)"],
    "asyncpg": ["return asyncpg.connect('postgresql://ada@127.0.0.1:PORT/dev')"],
    "MySQLdb": ["MySQLdb.connect(host='127.0.0.1', port=PORT, database='dev')"],
    "pymysql": ["pymysql.connect(host='127.0.0.1', port=PORT, database='dev')"],
    "pycurl": [f"{CURL}curl.perform()", f"{CURL}pycurl.CurlMulti().add_handle(curl)"],
    "grpc": [
        "with grpc.insecure_channel('127.0.0.1:PORT') as channel: channel.unary_unary('/a/b')(b'', timeout=1)",
        "with grpc.insecure_channel('dns:///127.0.0.1:PORT') as channel: next(channel.unary_stream('/a/b')(b''))",
        """
        async def call():
            async with grpc.aio.insecure_channel('127.0.0.1:PORT') as channel: await channel.unary_unary('/a/b')(b'')
        return call()
        """,
    ],
    "uvloop": ["uvloop.run(asyncio.open_connection('127.0.0.1', PORT))"],
}


@pytest.mark.parametrize("library", CLIENTS)
def test_it_is_stopped_before_it_connects(box, server, library):
    pytest.importorskip(library)
    says = f'add "{"localhost" if "pg" in library or "sql" in library.lower() else "127.0.0.1"}:{server.port}"'
    cases = {f"n{n}": (code.replace("PORT", str(server.port)), says) for n, code in enumerate(CLIENTS[library])}
    assert_all_fail(box, cases, top=f"import {library}", process=True)
    assert server.hits == 0


def test_uvloop_starts_no_program_and_its_crashed_task_counts(box):
    pytest.importorskip("uvloop")
    top = """
        import uvloop
        async def crash(): 1 / 0
        async def leave_a_task(): asyncio.create_task(crash()); await asyncio.sleep(0)
    """
    cases = {
        "program": ("uvloop.run(asyncio.create_subprocess_exec('touch', 'ran'))", "start `touch`"),
        "task": ("uvloop.run(leave_a_task())", "ZeroDivisionError"),
    }
    assert_all_fail(box, cases, top=top, process=True)


@pytest.fixture(scope="module")
def postgres(empty_cluster):
    with postgres_server(empty_cluster) as port:
        yield f"postgresql://shop@127.0.0.1:{port}"


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_fixtures_database_is_open_and_its_neighbour_on_that_server_is_not(box, postgres, driver):
    pytest.importorskip(driver)
    conftest = f"""
        import pytest, {driver}
        @pytest.fixture
        def url(): {driver}.connect("{postgres}/postgres").close(); return "{postgres}/postgres"
    """
    box.write({"conftest.py": conftest})
    top = f"import {driver}\nEARLY = {driver}.connect('{postgres}/template1')"
    own = f"with contextlib.closing({driver}.connect(self.given.replace('127.0.0.1', 'localhost'))) as db: "
    options = {"top": top, "takes": "url", "process": True}
    assert_all_pass(box, {"new": f"{own}db.cursor().execute('select 1')"}, **options)
    cases = {
        "new": (f"{driver}.connect('{postgres}/template1')", "the database `template1`", "a test database"),
        "open_already": ("EARLY.cursor().execute('create table t(n int)')", "the database `template1`"),
    }
    assert_all_fail(box, cases, **options)


@pytest.mark.parametrize("given", ["engine", "sessionmaker(engine)", "Session(engine)"])
def test_an_engine_that_a_fixture_gives_counts_as_connected(box, postgres, given):
    pytest.importorskip("sqlalchemy")
    top = f"""
        import sqlalchemy
        ENGINES = {{"server": sqlalchemy.create_engine("{postgres.replace(":", "+psycopg:", 1)}/postgres"),
                    "file": sqlalchemy.create_engine("sqlite:///test.db")}}
        def create(name):
            with ENGINES[name].connect() as db: db.exec_driver_sql("create table t(n int)")
    """
    conftest = f"""
        import app, pytest
        from sqlalchemy.orm import Session, sessionmaker
        @pytest.fixture
        def db(request):
            engine = app.ENGINES[request.node.path.stem]
            return {given}
    """
    statements = {name: f"create({name!r})" for name in ("server", "file")}
    box.write({"conftest.py": conftest})
    assert_all_pass(box, statements, top=top, takes="db", process=True, changes=["test.db"])


def test_an_mcp_server_is_started_by_a_recording_and_not_by_its_replay(box, tmp_path):
    pytest.importorskip("mcp")
    app = """
        import sys, mcp
        from mcp.client.stdio import stdio_client
        async def handle(run):
            server = mcp.StdioServerParameters(command=sys.executable, args=["server.py"])
            async with stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
                await session.initialize()
    """
    server = f"""
        import json, sys
        open({str(tmp_path / "started")!r}, "x").close()
        for asked in (asked for asked in map(json.loads, sys.stdin) if "id" in asked):
            about = dict(protocolVersion="2025-06-18", capabilities={{}}, serverInfo=dict(name="a", version="1"))
            print(json.dumps(dict(jsonrpc="2.0", id=asked["id"], result=about)), flush=True)
    """
    box.write({"isplay.toml": "agent = 'app:handle'\ncapture = ['mcp']", "app.py": app, "server.py": server})
    box.write({"fixtures/a.jsonl": [{"kind": "user.message", "payload": {"text": "hi"}}]})
    with pytest.MonkeyPatch.context() as shell:
        for name in ("PYTEST_CURRENT_TEST", "PYTEST_VERSION"):
            shell.delenv(name, raising=False)
        box.isplay("record", process=True, changes=["fixtures/a.jsonl"])
    (tmp_path / "started").unlink()
    box.pytest(process=True, passed=1)
    assert not (tmp_path / "started").exists()
