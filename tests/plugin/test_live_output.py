"""A known secret is masked where pytest doesn't capture it, too."""

import pytest

from tests.support.fake_secrets import noise
from tests.support.harness import line

SECRET, TIMELINE = noise(14), "fixtures/a.jsonl"
APP = """
import logging, sys, warnings
KEPT = logging.StreamHandler(sys.stderr)
class App:
    def snapshot(self):
        return {{"open": True}}
    def append(self, seen):
        text = "signing in with " + seen["payload"]["password"]
        {says}
"""
EXPECTED = {"format": 1, "observations": 1, "state": {"open": True}, "outputs": [], "violations": []}
CHECKS = {"says": "signing in with [REDACTED]", "never_says": SECRET, "process": True}


def project(box, says):
    files = {"isplay.toml": 'evaluator = "app:App"', "app.py": APP.format(says=says)}
    return box.write(files | {TIMELINE: [line("login", password=SECRET)], "fixtures/a.expected.json": EXPECTED})


@pytest.mark.parametrize(
    ("says", "options"),
    [
        ("warnings.warn(text)", ""),
        ("warnings.warn(text)", "-n1"),
        ("print(text); print(text, file=sys.stderr); sys.stdout.buffer.write(text.encode())", "-s"),
        ("[print(letter, end='', flush=True) for letter in text]", "--capture=tee-sys"),
        ("KEPT.emit(logging.makeLogRecord({'msg': text}))", "-s"),
        ("logging.getLogger().error('failed', exc_info=ValueError(text))", "-olog_cli=true"),
    ],
    ids=["warning", "warning-in-a-worker", "uncaptured", "in-pieces", "kept-stream", "live-log"],
)
def test_pytest_prints_no_known_secret(box, says, options):
    project(box, says).pytest(*options.split(), **CHECKS)


def test_the_log_file_holds_none_and_a_test_still_sees_what_was_logged_and_printed(box):
    project(box, "logging.getLogger().warning('%s', text); print(text)").write(
        {
            "test_a.py": f"""
            def test_a(isplay_replay, caplog, capsys):
                password = isplay_replay("{TIMELINE}").observations[0]["payload"]["password"]
                assert password in caplog.text and password in capsys.readouterr().out
                with capsys.disabled():
                    print("signing in with", password)
            """
        }
    )
    box.pytest("--log-file=run.log", changes=["run.log"], passed=2, **CHECKS)
    assert box.read("run.log").count("signing in with [REDACTED]") == 2


def test_a_warning_hides_a_secret_that_only_the_state_shows(box):
    project(box, "self.made = 'x7' + text[:-9:-1]; warnings.warn('made ' + self.made)")
    box.edit("app.py", '{"open": True}', '{"api_key": getattr(self, "made", "")}')
    box.pytest(exits=1, process=True, says="made [REDACTED]", never_says=SECRET[:-9:-1])


def test_a_commands_stderr_holds_none(box):
    project(box, "print(text, file=sys.stderr); sys.stderr.writelines([text[:20], text[20:]])")
    assert box.isplay("replay", TIMELINE, **CHECKS).out.count("signing in with [REDACTED]") == 2


def test_a_secret_that_pytest_has_shortened_is_masked_in_its_parts(box):
    key = noise(60)
    test = f"""
        def test_a(isplay_replay):
            password = isplay_replay("{TIMELINE}").observations[0]["payload"]["password"]
            assert password == password[:-1] + "?"
    """
    project(box, "pass").write({TIMELINE: [line("login", password=key)], "test_a.py": test})
    said = box.pytest("test_a.py", exits=1, says="[REDACTED]...[REDACTED]").out
    assert [at for at in range(len(key) - 7) if key[at : at + 8] in said] == []
