"""Other libraries' objects and clocks, against those libraries."""

import dataclasses
import uuid

import msgspec
import pytest

import pytest_isplay as isplay
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from tests.support.harness import line


def test_attrs_and_msgspec_objects():
    attrs = pytest.importorskip("attrs")
    inner = msgspec.defstruct("Inner", [("n", int), ("unset", object, msgspec.UNSET)])
    outer = attrs.make_class("Outer", ["by_id"], slots=True)
    assert to_json(outer({uuid.UUID(int=0): inner(1)})) == {"by_id": {str(uuid.UUID(int=0)): {"n": 1}}}


@pytest.mark.parametrize("as_dataclass", [False, True])
def test_sqlalchemy_gives_columns_even_after_a_commit(as_dataclass):
    sa, orm = pytest.importorskip("sqlalchemy"), pytest.importorskip("sqlalchemy.orm")

    class Base(*[orm.MappedAsDataclass] * as_dataclass, orm.DeclarativeBase): ...

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        items: orm.Mapped[list["Item"]] = orm.relationship(back_populates="order", lazy="raise")

    class Item(Base):
        __tablename__ = "items"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        order_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("orders.id"))
        order: orm.Mapped[Order] = orm.relationship(back_populates="items", **{"init": False} if as_dataclass else {})

    assert dataclasses.is_dataclass(Order) is as_dataclass
    Base.metadata.create_all(engine := sa.create_engine("sqlite://"))
    with orm.Session(engine) as session:
        session.add(order := Order(id=1, items=[Item(id=2, order_id=1)]))
        session.commit()
        assert to_json(order) == {"id": 1}
        assert to_json(session.scalars(sa.select(Item))) == to_json(session.query(Item)) == [{"id": 2, "order_id": 1}]
        rows = sa.select(Item.id, Order).join(Order)
        assert (
            to_json(session.execute(rows))
            == to_json(session.execute(rows).mappings())
            == [{"id": 2, "Order": {"id": 1}}]
        )
        session.commit()
    engine.dispose()
    with pytest.raises(InputError, match=r"(?s)at /0 has a column that can't be loaded: `Order.id`.*expire_on_commit"):
        to_json([order])


DJANGO = """
import django, uuid
from django.conf import settings
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}, USE_TZ=True)
django.setup()
from django.db import connection, models
from django.utils.translation import gettext_lazy

class Order(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    scan = models.FileField()
    changed = models.DateTimeField(auto_now=True)
    class Meta:
        app_label = "shop"

with connection.schema_editor() as editor:
    editor.create_model(Order)

class Shop:
    def __init__(self):
        Order.objects.all().delete()
        self.orders = Order.objects.order_by("id")

    def append(self, observation):
        parent = Order.objects.create()
        Order.objects.bulk_create(Order(parent=parent) for _ in range(3))
        return parent

    def snapshot(self):
        return {"orders": self.orders, "values": Order.objects.values(), "label": gettext_lazy("Orders")}
"""


@pytest.mark.fresh_processes
def test_django_rows_with_random_keys_bless(box):
    pytest.importorskip("django")
    settings = 'clock = "at"\ngenerated_ids = ["uuid"]\nsteps = true\nunordered = ["/state/orders", "/state/values"]'
    lines = [line("order") | {"at": "2026-03-02"}, line("order")]
    box.write({"isplay.toml": f'evaluator = "shop:Shop"\n{settings}', "shop.py": DJANGO, "fixtures/a.jsonl": lines})
    box.pytest("--bless", process=True, changes=["fixtures/a.expected.json"])
    expected = box.json("fixtures/a.expected.json")
    parent = {"id": "[ID:5]", "parent_id": None, "scan": "", "changed": "2026-03-02T00:00:00+00:00"}
    assert expected["outputs"][1]["value"] == parent
    assert expected["state"]["orders"] == expected["state"]["values"]
    assert (len(expected["state"]["orders"]), expected["state"]["label"]) == (8, "Orders")


def test_the_clock_wins_over_freezegun_and_lets_timeouts_end(box):
    freezegun = pytest.importorskip("freezegun")
    code = """
        import asyncio, datetime
        class It:
            async def append(self, o): await asyncio.sleep(0.001)
            def snapshot(self): return datetime.datetime.now(datetime.UTC)
    """
    box.write(
        {"isplay.toml": 'evaluator = "app:It"\nclock = "at"', "app.py": code, "a.jsonl": [line("a") | {"at": 60}]}
    )
    with freezegun.freeze_time("2011-01-01"):
        assert box.isplay("replay", "a.jsonl", "--json").json["snapshot"]["state"] == "1970-01-01T00:01:00+00:00"


def test_a_recording_neither_uses_up_a_cursor_nor_asks_the_database(box):
    sa, orm = pytest.importorskip("sqlalchemy"), pytest.importorskip("sqlalchemy.orm")

    class Base(orm.DeclarativeBase): ...

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    Base.metadata.create_all(engine := sa.create_engine("sqlite://"))
    echo, asked = isplay.tool(name="echo")(lambda value: value), []
    with orm.Session(engine) as session:
        session.add(order := Order(id=1))
        session.commit()
        rows = session.execute(sa.select(Order.id))
        sa.event.listen(engine, "before_cursor_execute", lambda *args: asked.append(args))
        with isplay.record("run.jsonl") as run:
            for value in (rows, order, session.query(Order)):
                echo(value)
            assert asked == []
            assert (rows.all(), order.id) == ([(1,)], 1)
            echo(order)
    engine.dispose()
    assert run.calls[-1].output == {"id": 1}
