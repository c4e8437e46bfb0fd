from email.message import EmailMessage

import pytest

from pytest_isplay.web.bodies import body_of, page_of
from pytest_isplay.web.mail import mail_of

PAGE = """<title>Shop</title><script>var t = "<p>"</script><h1>Your <b>or</b>der</h1>
<p hidden>no<p style="color:red;display:none">no<p>Tea &amp; cake
<table><tr><td>a<td>1<tr><td>b<td>2</table><a href="/pay?a=1&amp;b=2">Pay</a> <a href="#"><img alt=Top></a><!-- no -->
<form method=post action=/save><input type=hidden name=csrfmiddlewaretoken value=x><input name=n value=2>
<input type=checkbox name=gift><input type=radio name=r value=a><input type=radio name=r value=b checked>
<select name=s><option>S<option value=m selected>M</select><textarea name=t>Hi</textarea></form>"""


def test_a_page_is_its_text_its_links_and_its_forms():
    fields = {"csrfmiddlewaretoken": "[VOLATILE]", "n": "2", "gift": None, "r": "b", "s": "m", "t": "Hi"}
    assert page_of(PAGE) == {
        "text": ["Shop", "Your order", "Tea & cake", "a 1", "b 2", "Pay Top", "S M Hi"],
        "links": ["/pay?a=1&b=2"],
        "forms": [{"action": "POST /save", "fields": fields}],
    }


def test_a_change_of_markup_alone_is_no_change():
    restyled = PAGE.replace("<h1>Your <b>or</b>der</h1>", '<div class="x">\n <h2>\n Your\n <i>order</i></h2></div>')
    assert page_of(restyled) == page_of(PAGE) != page_of(PAGE.replace("cake", "pie"))


def test_a_page_may_nest_without_limit():
    assert page_of("<span>" * 5000 + "deep") == {"text": ["deep"]}


@pytest.mark.parametrize(
    ("content", "media_type", "charset", "body"),
    [
        (b'{"a": 1.0}', "application/problem+json", None, {"a": 1}),
        (b'{"a": NaN}', "application/json", None, '{"a": NaN}'),
        (b"{oops", "application/json", None, "{oops"),
        (b"caf\xe9", "text/plain", "latin-1", "café"),
    ],
)
def test_text_is_decoded_and_json_parsed(content, media_type, charset, body):
    assert body_of(content, media_type, charset) == body


def test_text_that_cannot_be_decoded_is_a_digest():
    assert body_of(b"caf\xe9", "text/plain", None)["size"] == 4


def test_a_mail_has_its_text_its_page_and_its_attachments():
    message = EmailMessage()
    message["To"] = "Ada <a@x.test>"
    message.set_content("<a href='/go'>Go</a>", subtype="html")
    page = {"text": ["Go"], "links": ["/go"]}
    assert mail_of(message.as_bytes(), ["a@x.test"]) == {"to": "Ada <a@x.test>", "subject": "", "body": page}
    message.add_alternative("Go")
    message.add_attachment(b"abc", "application", "pdf", filename="bill.pdf")
    mail = mail_of(message.as_bytes(), [])
    assert (mail["body"], mail["html"]) == ("Go\n", page)
    assert [(each["name"], each["size"]) for each in mail["attachments"]] == [("bill.pdf", 3)]
