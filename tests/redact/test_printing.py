import io

from pytest_isplay.redact.printing import masked_stream
from pytest_isplay.redact.redactor import Redactor


def test_a_prompt_is_shown_at_once_and_still_names_what_follows():
    stream = io.StringIO()
    with masked_stream(stream, Redactor().mask_text), masked_stream(stream, str):
        print("password: hun", end="", file=stream, flush=True)
        assert stream.getvalue() == "password: "
        print("ter2", file=stream)
        print("last", end="", file=stream)
    print(" password=hunter2", file=stream)
    assert stream.getvalue() == "password: [REDACTED]\nlast password=hunter2\n"
