"""ASGI and WSGI themselves, with no framework."""

import pytest

ASGI = """
    import asyncio, json

    log = []

    async def later():
        await asyncio.sleep(0.01)
        log.append("task")

    async def app(scope, receive, send):
        if scope["type"] == "lifespan":
            await receive()
            log[:], scope["state"]["loop"] = ["started"], asyncio.get_running_loop()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            log.append("stopped")
            return await send({"type": "lifespan.shutdown.complete"})
        assert scope["state"]["loop"] is asyncio.get_running_loop(), "another loop"
        assert scope["path"] == "/"
        asyncio.ensure_future(later())
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
        await send({"type": "http.response.body", "body": json.dumps(log).encode()})

    async def count():
        return len(log)
"""
STOPS = """
    import pytest, shop

    @pytest.fixture(autouse=True)
    def stops():
        yield
        assert shop.log[-1] == "stopped"
"""
WSGI = """
    def app():
        def made(environ, start_response):
            start_response("200 OK", [("Content-Type", "image/png")])
            yield {"/": b"abc"}[environ["PATH_INFO"]]

        return made
"""
OK = {"status": 200, "headers": {}}


def test_the_lifespan_surrounds_the_lines_and_a_task_ends_within_its_own(site, blessed):
    site(ASGI, "GET /", "GET /", "count", settings='jobs = {count = "shop:count"}', conftest=STOPS)
    outputs, _ = blessed()
    assert outputs == [
        OK | {"body": ["started"]},
        OK | {"body": ["started", "task"]},
        {"result": 3},
    ]


def test_one_that_knows_no_lifespan_is_served(site, blessed):
    source = ASGI.replace('== "lifespan"', '== "never"').replace('assert scope["state"]', 'scope["path"]  # ')
    site(source.replace("asyncio.ensure_future(later())", ""), "GET /")
    assert blessed()[0] == [OK | {"body": []}]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('["started"],', "1 / 0,", "isplay.toml:1: the application raised ZeroDivisionError"),
        ('startup.complete"', 'startup.failed", "message": "no disk"', "the startup failed: no disk"),
        ('== "/"', '== "/x"', "a.jsonl:1: the application raised AssertionError"),
        ('log.append("stopped")', "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_failure_at_any_stage_fails_the_replay(site, old, new, says):
    site(ASGI.replace(old, new), "GET /").pytest("--bless", exits=1, says=says)


def test_a_factory_makes_the_application_and_bytes_are_a_digest(site, blessed):
    site(WSGI, "GET /", {"kind": "GET /no", "$expect": {"status": 500}})
    image, crash = blessed()[0]
    assert (image["body"]["digest"][:15], image["body"]["size"]) == ("sha256:ba7816bf", 3)
    assert crash == {"status": 500, "raised": "KeyError"}


def test_a_fixture_gives_the_application(site, blessed):
    conftest = "import pytest, shop\n@pytest.fixture\ndef made(): return shop.app()"
    site(WSGI, "GET /", conftest=conftest).write({"isplay.toml": 'app = "made"'})
    assert blessed()[0][0]["status"] == 200
