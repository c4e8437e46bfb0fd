"""Each real HTTP client, recorded, replayed and answered, and the mocks that stand in front of us."""

import asyncio
import gzip
import io
import json
import socket
import threading
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

import pytest_isplay as isplay
from tests.support.http import both, evaluating
from tests.support.live import live

pytestmark = pytest.mark.usefixtures("foreign")
aiohttp, awsrequest, httpx, httpx2, requests, urllib3 = map(
    pytest.importorskip, ["aiohttp", "botocore.awsrequest", "httpx", "httpx2", "requests", "urllib3"]
)
PAY, BODY = "POST 127.0.0.1/charges", b'{"cents": 5}'
CHUNKED = {"transfer-encoding": "chunked", "connection": "close"}


def by_httpx(library, url, heard):
    with library.stream("POST", url, content=BODY, verify=False) as response:
        return response.status_code, b"".join(map(heard, response.iter_bytes()))


async def by_async_httpx(url, heard):
    async with httpx.AsyncClient(verify=False) as client, client.stream("POST", url, content=BODY) as response:
        return response.status_code, b"".join([heard(chunk) async for chunk in response.aiter_bytes()])


def by_requests(url, heard):
    with requests.post(url, BODY, stream=True) as response:
        return response.status_code, b"".join(map(heard, response.iter_content(None)))


def by_urllib3(url, heard):
    with urllib3.PoolManager(retries=False) as pool:
        response = pool.request("POST", url, body=BODY)
        return response.status, heard(response.data)


def by_urllib(url, heard):
    try:
        response = urllib.request.urlopen(url, BODY)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, heard(response.read(1)) + response.read()


def by_botocore(url, heard):
    from botocore.httpsession import URLLib3Session

    response = URLLib3Session().send(awsrequest.AWSRequest("POST", url, data=BODY).prepare())
    return response.status_code, heard(response.content)


async def by_aiohttp(url, heard):
    async with aiohttp.ClientSession() as client, client.post(url, data=BODY) as response:
        return response.status, b"".join([heard(chunk) async for chunk in response.content.iter_any()])


CLIENTS = {
    "httpx": (partial(by_httpx, httpx), "httpx.ReadTimeout"),
    "httpx2": (partial(by_httpx, httpx2), "httpx2.ReadTimeout"),
    "async httpx": (by_async_httpx, "httpx.ReadTimeout"),
    "requests": (by_requests, "requests.ReadTimeout"),
    "urllib3": (by_urllib3, "urllib3.ReadTimeoutError"),
    "urllib": (by_urllib, "builtins.TimeoutError"),
    "botocore": (by_botocore, "botocore.ReadTimeoutError"),
    "aiohttp": (by_aiohttp, "aiohttp.SocketTimeoutError"),
}
each_client = pytest.mark.parametrize("client", CLIENTS)


def post(client, url, heard=lambda chunk: chunk):
    """The status and the body, or the name of what was raised."""
    try:
        result = CLIENTS[client][0](url, heard)
        return asyncio.run(result) if asyncio.iscoroutine(result) else result
    except Exception as error:
        str(error), getattr(error, "reason", None)
        return f"{type(error).__module__.partition('.')[0]}.{type(error).__name__}"


def chunk(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


@each_client
def test_a_request_is_the_same_call_through_each_client(site, client):
    big = b"x" * 1_000_000
    site.replies += [(402, {"content-length": "2"}, b"no"), (200, {}, big), (204, {}, b"")]
    site.replies += [(200, CHUNKED, [chunk(b"a"), chunk(b"b"), chunk(b"")])]
    calls, results = both(site, lambda: [post(client, f"{site.url}/charges?q=1") for _ in range(4)])
    assert results == [(402, b"no"), (200, big), (204, b""), (200, b"ab")]
    args = {"url": "http://127.0.0.1/charges", "query": {"q": "1"}, "body": {"cents": 5}}
    assert [(call.tool, call.args, call.status) for call in calls[:2]] == [(PAY, args, "error"), (PAY, args, "ok")]


@pytest.mark.parametrize("client", ["requests", "urllib3", "aiohttp"])
def test_a_compressed_body_is_stored_as_text(site, client):
    site.replies.append((200, {"content-encoding": "gzip"}, gzip.compress(b"hello")))
    calls, result = both(site, lambda: post(client, site.url))
    assert (calls[0].output["text"], result) == ("hello", (200, b"hello"))


@pytest.mark.parametrize("client", ["requests", "urllib", "aiohttp"])
def test_a_stream_stays_a_stream(site, client):
    arrived, waits = threading.Event(), []
    chunks = [chunk(b"data: a\n\n"), lambda: waits.append(arrived.wait(5)), chunk(b"data: b\n\n"), chunk(b"")]
    site.replies.append((200, CHUNKED | {"content-type": "text/event-stream"}, chunks))
    _, result = both(site, lambda: post(client, site.url, lambda chunk: arrived.set() or chunk))
    assert (waits, result) == ([True], (200, b"data: a\n\ndata: b\n\n"))


@each_client
def test_a_connection_that_breaks_or_is_refused_does_so_again(site, client):
    site.replies += [(200, {"content-length": "99"}, b"half"), (200, CHUNKED, chunk(b"half"))]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = [site.url, site.url, f"http://127.0.0.1:{deaf.getsockname()[1]}/"]
        calls, results = both(site, lambda: [post(client, url) for url in urls])
    assert ([call.status for call in calls], list(map(type, results))) == (["error"] * 3, [str] * 3)


def test_an_error_keeps_its_reason_and_loses_its_credentials(site, box):
    key = "plain" + "queryword"
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))

        def agent():
            with pytest.raises(requests.ReadTimeout):
                requests.get(f"http://127.0.0.1:{mute.getsockname()[1]}/?key={key}", timeout=0.05)
            with pytest.raises(urllib.error.URLError) as error:
                urllib.request.urlopen(f"http://127.0.0.1:{deaf.getsockname()[1]}/")
            return type(error.value.reason)

        assert both(site, agent)[1] is ConnectionRefusedError
    assert key not in box.read("run.jsonl")


@each_client
def test_an_evaluators_request_is_answered(site, box, client):
    answers = [{"status_code": 402, "text": "no"}, "timeout", {"id": 1}]
    with evaluating(box, {PAY: answers}) as calls:
        results = [post(client, f"{site.url}/charges") for _ in answers]
    assert results == [(402, b"no"), CLIENTS[client][1], (200, b'{"id": 1}')]
    assert [call["status"] for call in calls] == [402, "timeout", 200]
    with pytest.raises(isplay.IsplayError, match="paused"), evaluating(box, built_in=True):
        post(client, f"{site.url}/charges")
    assert site.seen == []
    with evaluating(box, settings=f'network = ["{site.address}"]', built_in=True):
        assert post(client, f"{site.url}/charges") == (200, b'{"ok": true}')


def test_an_answer_needs_no_proxy_and_sets_cookies(site, box):
    url, proxies = f"https://{site.address}/charges", {"https": site.url}
    with evaluating(box, {PAY: [{"status_code": 200, "headers": {"Set-Cookie": "a=b"}}, "timeout"]}):
        assert requests.post(url, proxies=proxies).cookies["a"] == "b"
        with pytest.raises(requests.ReadTimeout):
            requests.post(url, proxies=proxies)
    site.replies.append((403, {}, b""))
    with isplay.record("run.jsonl", capture=["http"]), pytest.raises(requests.exceptions.ProxyError):
        requests.post(url, proxies=proxies)
    assert [method for method, _, _ in site.seen] == ["CONNECT"]


async def aiohttp_post(url, **options):
    async with aiohttp.ClientSession() as client, client.post(url, **options) as response:
        return response.headers.get("x-page"), {name: cookie.value for name, cookie in response.cookies.items()}


def aiohttp_form(text):
    form = aiohttp.FormData({"to": text})
    form.add_field("bill", io.BytesIO(b"12"), filename="a.txt")
    return form


SIZED, FILES = {"content-length": "3", "content-type": "text/plain"}, {"bill": ("a.txt", b"12")}
FORM = {"to": "ada", "bill": {"filename": "a.txt", "content": "12"}}
UPLOADS = {
    "httpx": (lambda url, text: httpx.post(url, content=iter([text.encode()]), headers=SIZED, verify=False), "ada"),
    "requests": (lambda url, text: requests.post(url, io.BytesIO(text.encode())), "ada"),
    "urllib": (
        lambda url, text: urllib.request.urlopen(urllib.request.Request(url, io.StringIO(text), SIZED)).close(),
        "ada",
    ),
    "aiohttp": (lambda url, text: asyncio.run(aiohttp_post(url, data=io.BytesIO(text.encode()))), "ada"),
    "httpx form": (lambda url, text: httpx.post(url, data={"to": text}, files=FILES, verify=False), FORM),
    "requests form": (lambda url, text: requests.post(url, {"to": text}, files=FILES), FORM),
    "aiohttp form": (lambda url, text: asyncio.run(aiohttp_post(url, data=aiohttp_form(text))), FORM),
}


@pytest.mark.parametrize(("upload", "body"), UPLOADS.values(), ids=UPLOADS)
def test_an_upload_is_sent_and_compared(site, upload, body):
    with isplay.record("run.jsonl", capture=["http"]) as run:
        upload(site.url, "ada")
    assert (run.calls[0].args["body"], b"ada" in site.seen[0][2]) == (body, True)
    with isplay.replay("run.jsonl"):
        upload(site.url, "ada")
    with pytest.raises(BaseException, match="all"), isplay.replay("run.jsonl"):
        upload(site.url, "all")
    assert len(site.seen) == 1


@pytest.mark.parametrize("library", [httpx, requests, aiohttp])
def test_headers_and_cookies_can_be_read(site, library):
    def agent():
        if library is aiohttp:
            return asyncio.run(aiohttp_post(site.url))
        response = library.post(site.url, verify=False)
        return response.headers.get("x-page"), dict(response.cookies)

    cookies = {"Set-Cookie": "lang=de; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "set-cookie": "n=2"}
    site.replies.append((200, {"X-Page": "2", **cookies}, b""))
    assert both(site, agent)[1] == ("2", {"lang": "de", "n": "2"})


@pytest.mark.parametrize("library", [httpx2, requests])
def test_a_compressed_stream_may_be_left_early(site, library):
    def agent():
        stream = partial(requests.request, stream=True) if library is requests else library.stream
        with stream("GET", site.url, verify=False) as response:
            return next(response.iter_lines())

    events = b"".join(b"data: %d%s\n\n" % (n, b" and on" * 150) for n in range(300))
    site.replies.append(
        (200, {"content-type": "text/event-stream", "content-encoding": "gzip"}, gzip.compress(events, 0))
    )
    assert [call.status for call in both(site, agent)[0]] == ["ok"]


@each_client
def test_a_recording_that_names_no_clients_holds_only_httpx(site, box, client):
    both(site, lambda: post("httpx", f"{site.url}/charges"))
    lines = [json.loads(line) for line in box.read("run.jsonl").splitlines()]
    del lines[0]["captured"]["clients"]
    box.write({"run.jsonl": lines, "isplay.toml": f'network = ["{site.address}"]'})
    with isplay.replay("run.jsonl"):
        post(client, f"{site.url}/charges")
        if "httpx" not in client:
            post("httpx", f"{site.url}/charges")
    assert len(site.seen) == (0 if "httpx" in client else 1)


@contextmanager
def mocked(name, url, box):
    library = pytest.importorskip(name)
    if name == "respx":
        with library.mock() as mock:
            yield mock.post(url).respond(201)
    elif name == "responses":
        with library.RequestsMock() as mock:
            yield mock.post(url, status=201)
    elif name == "requests_mock":
        with library.Mocker() as mock:
            yield mock.post(url, status_code=201)
    elif name == "aioresponses":
        with library.aioresponses() as mock:
            yield mock.post(url, exception=LookupError())
    else:
        request = {"method": "POST", "uri": url, "body": None, "headers": {}}
        response = {"status": {"code": 201, "message": "Created"}, "headers": {}, "body": {"string": ""}}
        box.write({"tape.json": {"version": 1, "interactions": [{"request": request, "response": response}]}})
        with library.use_cassette("tape.json", serializer="json", record_mode="none"):
            yield


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(
    ("mock", "client"),
    [
        *[("respx", "httpx"), ("respx", "async httpx"), ("responses", "requests"), ("requests_mock", "requests")],
        *[("aioresponses", "aiohttp"), *(("vcr", client) for client in ("httpx", "requests", "urllib", "aiohttp"))],
    ],
)
def test_a_users_mock_comes_first(site, box, mock, client, is_first):
    pytest.importorskip(mock)
    url = f"{site.url}/charges"
    with ExitStack() as stack:
        if is_first:
            stack.enter_context(mocked(mock, url, box))
        calls = stack.enter_context(evaluating(box, built_in=True))
        if not is_first:
            stack.enter_context(mocked(mock, url, box))
        assert post(client, url) == ("builtins.LookupError" if mock == "aioresponses" else (201, b""))
    assert (calls, site.seen) == ([], [])


@pytest.mark.parametrize("client", ["httpx", "async httpx"])
def test_what_respx_passes_through_is_captured(site, client):
    with pytest.importorskip("respx").mock() as mock:
        mock.post(f"{site.url}/charges").pass_through()
        calls, result = both(site, lambda: post(client, f"{site.url}/charges"))
    assert ([call.tool for call in calls], result) == ([PAY], (200, b'{"ok": true}'))


def test_boto3_is_answered_unless_moto_is_there(site, box, monkeypatch):
    monkeypatch.setenv("MOTO_S3_CUSTOM_ENDPOINTS", site.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    boto3, moto = pytest.importorskip("boto3"), pytest.importorskip("moto")
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    s3 = partial(boto3.Session(region_name="us-east-1", **keys).client, "s3", endpoint_url=site.url)
    with evaluating(box, {"GET 127.0.0.1/shop/note": {"status_code": 200, "text": "hi"}}):
        assert s3().get_object(Bucket="shop", Key="note")["Body"].read() == b"hi"
    with moto.mock_aws(), evaluating(box, built_in=True) as calls:
        s3().create_bucket(Bucket="shop")
    assert (calls, site.seen) == ([], [])


def test_a_live_run_reads_a_stream_that_sends_as_it_is_read(box):
    """An HTTP/2 client answers the pings that come among the body."""
    h2 = pytest.importorskip("h2.connection")
    from h2.config import H2Configuration
    from h2.events import RequestReceived

    def serve():
        peer, connection = listener.accept()[0], h2.H2Connection(H2Configuration(client_side=False))
        connection.initiate_connection()
        with peer:
            while not any(isinstance(event, RequestReceived) for event in connection.receive_data(peer.recv(65536))):
                pass
            connection.send_headers(1, [(":status", "200")])
            connection.send_data(1, b"a")
            peer.sendall(connection.data_to_send())
            for _ in range(4):
                connection.ping(b"12345678")
                peer.sendall(connection.data_to_send())
                connection.receive_data(peer.recv(65536))
            connection.send_data(1, b"b", end_stream=True)
            peer.sendall(connection.data_to_send())
            while peer.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        agent = f"""
            import httpx
            def handle(run):
                with httpx.Client(http1=False, http2=True, verify=False, trust_env=False) as client:
                    run.emit("said", client.get("http://127.0.0.1:{listener.getsockname()[1]}/").text)
        """
        project = 'agent = "app:handle"\ncapture = ["http"]\n'
        box.write({"app.py": agent, "isplay.toml": project, "fixtures/a.jsonl": [{"kind": "start", "payload": {}}]})
        threading.Thread(target=serve, daemon=True).start()
        live(box, "record", process=True, changes=["fixtures/a.jsonl"])
    assert '"payload": "ab"' in box.read("fixtures/a.jsonl")


def test_a_live_run_sends_a_get_and_stubs_a_post(site, box):
    agent = f"""
        import asyncio, aiohttp, requests
        async def handle(run):
            async with aiohttp.ClientSession() as client:
                said = [await (await ask("{site.url}/charges")).text() for ask in (client.get, client.post)]
            run.emit("said", said + [ask("{site.url}/charges").text for ask in (requests.get, requests.post)])
    """
    project = f'agent = "app:handle"\ncapture = ["http"]\n[tools."{PAY}"]\nstub = 1'
    box.write({"app.py": agent, "isplay.toml": project, "fixtures/a.jsonl": [{"kind": "start", "payload": {}}]})
    live(box, "record", changes=["fixtures/a.jsonl"])
    assert json.loads(box.read("fixtures/a.jsonl").splitlines()[-1])["payload"] == ['{"ok": true}', "1"] * 2
    box.pytest(passed=1)
    assert [method for method, _, _ in site.seen] == ["GET", "GET"]
