import pytest
import sqlalchemy


@pytest.fixture
def database(tmp_path, monkeypatch):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/site.db", poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE person (id INTEGER PRIMARY KEY, word TEXT, code TEXT)")
        connection.exec_driver_sql("INSERT INTO person VALUES (1, 'old', NULL)")
    monkeypatch.setattr("site_app.engine", engine)
    return engine
