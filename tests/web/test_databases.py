"""The state under SQLAlchemy, and the rows that were there before."""

import pytest
import sqlalchemy as sa

APP = """
    import asyncio, os, uuid
    import sqlalchemy as sa
    from flask import Flask, request
    from sqlalchemy.orm import Session

    app, engine, session = Flask(__name__), None, None

    @app.post("/sql")
    def sql():
        with engine.connect() as idle:  # It reads, and is rolled back while the other has yet to commit.
            idle.execute(sa.text("SELECT 1"))
            writer = session or Session(engine)
            for statement in request.json:
                writer.execute(sa.text(statement), {"uuid": str(uuid.uuid4())})
        if "kill" in request.args:
            writer.commit()
            os._exit(1)
        writer.rollback() if "undo" in request.args else writer.commit()
        writer.close()
        return ""
"""
CONFTEST = """
    import pytest, shop
    import sqlalchemy as sa
    from sqlalchemy.orm import Session

    @pytest.fixture
    def engine():
        engine = sa.create_engine({url!r})
        shop.engine = sa.create_engine(engine.url) if {how!r} == "another engine" else engine
        for each in {{engine, shop.engine}} if engine.name == "sqlite" else ():
            sa.event.listen(each, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys = ON"))
        if {how!r} == "connection":
            with engine.connect() as connection:
                connection.begin()
                shop.session = Session(connection, join_transaction_mode="create_savepoint")
                yield shop.session
        elif {how!r} == "session":
            with Session(engine) as shop.session:
                shop.session.execute(sa.text("SELECT 1"))
                yield shop.session
        else:
            yield engine
        engine.dispose()
        shop.engine.dispose()
"""
LINES = [
    {"kind": "POST /sql", "json": ["INSERT INTO team (name) VALUES ('new')", "INSERT INTO tag VALUES ('a'), ('a')"]},
    {"kind": "POST /sql?undo", "json": ["UPDATE team SET name = 'never' WHERE id = 1"]},
    {"kind": "POST /sql", "json": ["UPDATE member SET team = 3 WHERE id = 'x'", "DELETE FROM team WHERE id = 2"]},
    {"kind": "POST /sql", "json": ["UPDATE team SET name = 'two' WHERE id = 3"]},
]
STATE = {
    "team": [{"id": 3, "name": "two"}],
    "tag": [{"name": "a"}, {"name": "a"}],
    "member": [{"id": "x", "team": 3}],
    "$gone": {"team": [2], "member": ["y"]},
}


def seeded(url):
    engine, metadata = sa.create_engine(url, poolclass=sa.NullPool), sa.MetaData()
    key, name = sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.Text, unique=True)
    sa.Table("team", metadata, key, name, sqlite_autoincrement=True)
    team = sa.Column("team", sa.ForeignKey("team.id", ondelete="CASCADE"))
    sa.Table("member", metadata, sa.Column("id", sa.Text, primary_key=True), team)
    sa.Table("tag", metadata, sa.Column("name", sa.Text))
    sa.Table("visit", metadata, sa.Column("at", sa.DateTime, server_default=sa.func.now()))
    metadata.create_all(engine)
    with engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO team (name) VALUES ('one'), ('two'), ('left')")
        connection.exec_driver_sql("DELETE FROM team WHERE id = 3")
        connection.exec_driver_sql("INSERT INTO member VALUES ('x', 1), ('y', 2)")
    return engine


def dump(engine):
    with engine.connect() as connection:
        return [sorted(connection.exec_driver_sql(f"SELECT * FROM {name}")) for name in ("team", "member", "tag")]


@pytest.fixture(params=["temporary", "development", pytest.param("postgresql", marks=pytest.mark.slow)])
def url(request, box, tmp_path):
    if request.param == "postgresql":
        return f"postgresql+psycopg://shop@127.0.0.1:{request.getfixturevalue('postgres')}/postgres"
    return f"sqlite:///{tmp_path if request.param == 'temporary' else box.path}/dev.db"


@pytest.fixture
def shop(site, url):
    return lambda *lines, how="engine": site(
        APP, *lines, settings='database = "engine"', conftest=CONFTEST.format(url=url, how=how)
    )


@pytest.mark.stand_in
@pytest.mark.parametrize("how", ["engine", "another engine", "session", "connection"])
def test_the_state_is_what_changed_and_the_old_rows_are_left_as_they_were(shop, url, blessed, how):
    before = dump(engine := seeded(url))
    shop(*LINES, how=how)
    assert blessed(process="postgresql" in url)[1] == STATE
    assert dump(engine) == before


def test_rows_with_random_keys_keep_their_order(shop, url, blessed):
    seeded(url)
    shop(*({"kind": "POST /sql", "json": [f"INSERT INTO member VALUES (:uuid, {2 - n % 2})"]} for n in range(11)))
    members = blessed(process="postgresql" in url)[1]["member"]
    assert members == [{"id": f"[ID:{n + 1}]", "team": 2 - n % 2} for n in range(11)]


@pytest.mark.parametrize("url", ["temporary", "development"], indirect=True)
def test_sqlites_own_timestamp_follows_the_timeline(shop, url, blessed):
    seeded(url)
    shop({"kind": "POST /sql", "at": "2026-03-02T09:00:00Z", "json": ["INSERT INTO visit DEFAULT VALUES"]})
    assert blessed()[1] == {"visit": [{"at": "2026-03-02T09:00:00"}]}


@pytest.mark.parametrize("url", ["development", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True)
def test_a_killed_replay_leaves_a_development_database_and_its_sequences_alone(shop, url):
    before = dump(engine := seeded(url))
    box = shop(LINES[0], {"kind": "POST /sql?kill", "json": ["DELETE FROM team", "COMMIT"]})
    box.pytest(process=True, exits=1, changes=...)
    assert dump(engine) == before
    with engine.connect() as connection:
        assert connection.exec_driver_sql("INSERT INTO team (name) VALUES ('next') RETURNING id").scalar() == 4


ASYNC_APP = """
    import sqlalchemy as sa
    from fastapi import FastAPI
    from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

    app, engine = FastAPI(), create_async_engine({url!r})

    @app.post("/sql")
    async def sql(statements: list[str], undo: str | None = None):
        async with AsyncSession(engine) as session:
            if engine.name == "sqlite":
                await session.execute(sa.text("DELETE FROM member WHERE team = 2 AND 3 IN (SELECT id FROM team)"))
            for statement in statements:
                await session.execute(sa.text(statement))
            if undo is None:
                await session.commit()
"""


@pytest.mark.stand_in
@pytest.mark.slow
@pytest.mark.parametrize("given", ["shop.engine", "shop.AsyncSession(shop.engine)"])
def test_the_same_holds_for_async_drivers(site, url, blessed, given):
    for library in ("fastapi", "aiosqlite", "asyncpg"):
        pytest.importorskip(library)
    before = dump(engine := seeded(url))
    source = ASYNC_APP.format(url=url.replace("sqlite:", "sqlite+aiosqlite:").replace("psycopg", "asyncpg"))
    conftest = f"import pytest, shop\n@pytest.fixture\ndef db(): return {given}"
    site(source, *LINES, settings='database = "db"', conftest=conftest)
    assert blessed(process=True)[1] == STATE
    assert dump(engine) == before


@pytest.mark.stand_in
@pytest.mark.slow
@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_another_schema_counts(shop, url, blessed):
    shop({"kind": "POST /sql", "json": ["CREATE SCHEMA audit", "CREATE TABLE audit.log AS SELECT 1 AS n"]})
    assert blessed(process=True)[1] == {"audit.log": [{"n": 1}]}
