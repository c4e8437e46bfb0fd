import pytest

from pytest_isplay.model.globs import PathGlobs


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("a.b", "a b", True),
        ("a.b", "a", False),
        ("a.b", "a b c", False),
        ("a.*.c", "a 0 c", True),
        ("a.*.c", "a c", False),
        ("**.c", "c", True),
        ("**.c", "a c b c", True),
        ("**.c", "c a", False),
        ("a.**.**.c", "a c", True),
        ("a.**", "a", True),
        ("*_at", "updated_at", True),
        ("*_at", "updated_AT", False),
        ("items[0]*", "items[0]x", True),
    ],
)
def test_matches(glob, path, expected):
    assert PathGlobs.dotted([glob]).matches(tuple(path.split())) is expected


def test_many_wildcards_do_not_backtrack():
    assert not PathGlobs.dotted(["**.a." * 30 + "b"]).matches(("a",) * 200)


def test_pointers_read_escapes():
    assert PathGlobs.pointers(["/a~1b/~01/c.d"]).matches(("a/b", "~1", "c.d"))
    assert PathGlobs.pointers([""]).matches(())


@pytest.mark.parametrize("text", ["state/x", "/a~2", "/a~"])
def test_a_malformed_pointer_is_refused(text):
    with pytest.raises(ValueError, match="isn't a JSON pointer"):
        PathGlobs.pointers([text])


def test_replace_and_remove_make_copies():
    value = {"rows": [{"at": 1, "id": 2}, {"id": 3}, 4], "other": [5]}
    globs = PathGlobs.pointers(["/rows/*/at", "/rows/1"])
    assert globs.replace(value, "x") == {"rows": [{"at": "x", "id": 2}, "x", 4], "other": [5]}
    assert globs.remove(value) == {"rows": [{"id": 2}, 4], "other": [5]}
    globs.remove(value)["other"].clear()
    assert value == {"rows": [{"at": 1, "id": 2}, {"id": 3}, 4], "other": [5]}


def test_no_globs_are_false_and_match_nothing():
    assert not PathGlobs.dotted([])
    assert not PathGlobs.dotted([]).matches(())
    assert PathGlobs.dotted(["a"])
