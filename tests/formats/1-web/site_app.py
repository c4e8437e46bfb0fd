import json
import secrets
import smtplib
from urllib.request import ProxyHandler, Request, build_opener

engine = None
PAGE = b'<h1>Hello</h1><a href="/help">Help</a><form method="post" action="/join"><input name="word"></form>'


def app(environ, start_response):
    if environ["PATH_INFO"] == "/crash":
        raise KeyError
    if environ["PATH_INFO"] == "/logo":
        start_response("200 OK", [("Content-Type", "image/png")])
        return [b"logo"]
    if environ["PATH_INFO"] != "/join":
        start_response("200 OK", [("Content-Type", "text/html")])
        return [PAGE]
    word, code = json.load(environ["wsgi.input"])["word"], secrets.token_hex(12)
    with engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO person VALUES (NULL, ?, ?)", (word, code))
    build_opener(ProxyHandler({})).open(Request("https://crm.invalid/people", b"new")).close()
    with smtplib.SMTP("mail.invalid") as server:
        server.sendmail("site@example.com", "ada@example.com", f"To: ada@example.com\n\nhttps://site.invalid/go/{code}")
    start_response("201 Created", [("Set-Cookie", f"session={secrets.token_hex(16)}; HttpOnly")])
    return []


def purge(word):
    with engine.begin() as connection:
        return connection.exec_driver_sql("DELETE FROM person WHERE word = ?", (word,)).rowcount
