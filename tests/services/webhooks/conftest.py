import os
from datetime import UTC, datetime

import pytest
import respx
import time_machine
from app.db import Base, get_session
from app.main import app
from fastapi.testclient import TestClient
from sqlalchemy import StaticPool, create_engine
from sqlalchemy.orm import Session


@pytest.fixture(autouse=True)
def frozen():
    with time_machine.travel(datetime(2026, 1, 1, tzinfo=UTC), tick=False) as traveller:
        yield traveller


@pytest.fixture(autouse=True)
def fulfilment():
    with respx.mock(assert_all_called=False) as mock:
        yield mock.post(os.environ["FULFIL_URL"]).respond(200)


@pytest.fixture
def session():
    engine = create_engine("sqlite://", connect_args={"check_same_thread": False}, poolclass=StaticPool)
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        yield session


@pytest.fixture
def client(session):
    def per_request():
        try:
            yield session
        finally:
            session.rollback()

    app.dependency_overrides[get_session] = per_request
    yield TestClient(app)
    app.dependency_overrides.clear()
