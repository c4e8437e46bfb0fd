import pytest
from sqlalchemy import create_engine


@pytest.fixture
def database(tmp_path, monkeypatch):
    import desk

    monkeypatch.setattr(desk, "engine", create_engine(f"sqlite:///{tmp_path}/desk.db"))
    desk.ticket.create(desk.engine)
    yield desk.engine
    desk.engine.dispose()
