"""Mappers and evaluators, as `isplay.load` finds and runs them."""

import asyncio

import pytest

import pytest_isplay as isplay
from tests.support.harness import line

RULES = "relation words(n: int) rule words(n) :- n = count { word{} }."


def mapped(box, body, folder="."):
    mapper = f'import pytest_isplay as isplay\n@isplay.mapper("say", emits=["word"])\ndef split(o):\n    {body}\n'
    files = {"isplay.toml": 'mappers = ["mappers.py"]', "x.rules": RULES, "mappers.py": mapper}
    box.write({f"{folder}/{name}": content for name, content in files.items()})
    return isplay.load(folder).world()


def test_equal_atoms_count_twice_and_a_mapper_sees_a_copy_without_rejected_by(box):
    world = mapped(box, 'o["payload"].clear(); return [isplay.Atom("word", {"keys": set(o)})] * 2')
    world.append(observation := line("say", text="a a", rejected_by="x"))
    assert world.facts("words") == [{"n": 2}]
    assert world.snapshot()["atoms"] == [{"head": 1, "name": "word", "fields": {"keys": ["kind", "payload"]}}] * 2
    assert observation["payload"] == {"text": "a a"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return o['absent']", r"(?s)the mapper `split` raised KeyError.*mappers\.py\", line 4"),
        ("raise SystemExit(0)", "tried to exit"),
        ("yield isplay.Atom('other', {})", "doesn't declare"),
        ("return {'a': 1}", "gave a `dict`, not an atom"),
        ("yield isplay.Atom('word', [1])", "a list for its fields"),
    ],
)
def test_a_faulty_mapper_is_named(box, body, message):
    with pytest.raises(isplay.IsplayError, match=message) as caught:
        mapped(box, body).append(line("say"))
    assert "pytest_isplay" not in str(caught.value)


def test_two_projects_may_have_modules_of_the_same_names(box):
    worlds = []
    for count in (1, 2):
        box.write({f"p{count}/helper.py": f"COUNT = {count}"})
        worlds.append(mapped(box, 'return [isplay.Atom("word", {})] * COUNT\nfrom helper import COUNT', f"p{count}"))
    for world in worlds:
        world.append(line("say"))
    assert [world.facts("words") for world in worlds] == [[{"n": 1}], [{"n": 2}]]


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        ('mappers = ["ap.py"]', "", "(?s)isplay.toml:1: `ap.py` isn't in the project's folder.*`app.py`"),
        ('mappers = ["app"]', "", "holds no mapper"),
        (
            'mappers = ["app"]',
            "import absent_library",
            "(?s)importing `app` raised ModuleNotFoundError.*absent_library",
        ),
        ('mappers = ["app"]', "def broken(:", "SyntaxError"),
        ('evaluator = "app"', "", "names no attribute"),
        ('evaluator = "app:Ledgr"', "class Ledger: ...", "Did you mean `Ledger`"),
        ('evaluator = "app:it"', "it = 3", "can't be called"),
        ('evaluator = "app:It"', "class It: ...", "has no `append` method"),
        ('evaluator = "app:make"', "def make(): raise OSError('no database')", "no database"),
        ('evaluator = "app:It"', "import pytest; pytest.importorskip('absent_library')", "raised Skipped"),
        ("", "", "no rules, evaluator or agent"),
    ],
)
def test_code_that_does_not_load_is_named(box, setting, code, message):
    box.write({"isplay.toml": setting, "app.py": code})
    with pytest.raises(isplay.LoadError, match=message):
        isplay.load().world()


ASYNC = """
import asyncio, contextlib, pytest_isplay as isplay
class Counter:
    def __init__(self): self.n, self.loop = 0, asyncio.get_running_loop()
    async def append(self, observation):
        assert asyncio.get_running_loop() is self.loop
        if observation["kind"] == "bad": raise isplay.Rejected("bad")
        self.n += 1
        return {"n": self.n, "at": object.__hash__(self)}
    async def snapshot(self): return {"n": self.n}
    async def query(self, name, params, caller): return [name, params, caller]
@contextlib.asynccontextmanager
async def make():
    yield Counter()
    open("closed", "w").close()
"""


@pytest.mark.parametrize("inside_a_loop", [False, True])
def test_an_async_evaluator_runs_on_one_loop_and_is_closed(box, inside_a_loop):
    box.write({"isplay.toml": 'evaluator = "app:make"\nvolatile = ["/outputs/*/value/at"]', "app.py": ASYNC})

    def use():
        with isplay.load().world() as world:
            assert [world.append(line(kind)).accepted for kind in ("ok", "bad")] == [True, False]
            assert world.query("q", {"a": 1}, caller="me") == ["q", {"a": 1}, "me"]
            return world.snapshot()

    async def use_in_a_loop():
        return use()

    assert (asyncio.run(use_in_a_loop()) if inside_a_loop else use()) == {
        "format": 1,
        "observations": 2,
        "state": {"n": 1},
        "outputs": [{"head": 1, "value": {"n": 1, "at": "[VOLATILE]"}}],
        "violations": [{"head": 2, "name": "bad", "row": {}}],
    }
    assert (box.path / "closed").exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise __import__('asyncio').CancelledError", "raised CancelledError"),
        ("raise __import__('pytest_isplay').Rejected('x')", "raised Rejected"),
        ("return (1 / 0 for _ in 'a')", "raised ZeroDivisionError"),
        ("pass", "returned None"),
    ],
)
def test_a_faulty_snapshot_is_named(box, body, message):
    code = f"class It:\n    def append(self, o): ...\n    def snapshot(self): {body}"
    box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": code})
    with pytest.raises(isplay.IsplayError, match=f"`app:It.snapshot` {message}"):
        isplay.load().world().snapshot()


@pytest.mark.parametrize("reference", ["shop.app:It", "src/shop/app.py:It"])
def test_a_src_layout_needs_no_installing(box, reference):
    code = "from .data import X\nclass It:\n    def append(self, o): ...\n    def snapshot(self): return X"
    box.write({"isplay.toml": f"evaluator = {reference!r}", "src/shop/app.py": code, "src/shop/data.py": "X = 1"})
    assert isplay.load().world().snapshot()["state"] == 1


def test_a_decorator_around_a_mapper_runs(box):
    wrapper = "\nimport functools\ninner = [split]\nsplit = functools.wraps(split)(lambda o: inner[0](o) * 3)"
    world = mapped(box, 'return [isplay.Atom("word", {})]' + wrapper)
    world.append(line("say"))
    assert world.facts("words") == [{"n": 3}]
