"""Two real runs of the example project, whose reports many tests read."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.fake_secrets import fake_token
from tests.support.harness import REPOSITORY, line

TOKEN = fake_token()
SESSIONS = """
class Sessions:
    def __init__(self):
        self.state = {"users": {}}

    def append(self, observation):
        self.state["users"][observation["payload"]["name"]] = {"password": observation["payload"]["word"]}

    def snapshot(self):
        return self.state
"""


class Runs:
    """`calm` is the report of the example as it is, and `flipped` that after one comparison is turned round."""

    def __init__(self, folder):
        self.folder, self.calm, self.flipped = folder, folder / "calm.html", folder / "flipped.html"
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        self._environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        shutil.copytree(
            REPOSITORY / "example_project", folder / "shop", ignore=shutil.ignore_patterns("pinned", "tests")
        )
        self._write("test_other.py", "def test_other():\n    assert 1 == 2\n")
        self.pytest(f"--isplay-report={self.calm}", exits=1)
        self._break()
        self.pytest(f"--isplay-report={self.flipped}", "--ignore=shop/test_other.py", exits=1)

    def pytest(self, *arguments, exits=0):
        """From the folder above the projects."""
        command = [sys.executable, "-m", "pytest", "-p", "pytest_isplay.plugin.entry", "--tb=no", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, check=False)
        assert done.returncode == exits, done

    def _write(self, name, text):
        (path := self.folder / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def _edit(self, name, old, new):
        text = (self.folder / "shop" / name).read_text(encoding="utf-8")
        assert old in text
        self._write(name, text.replace(old, new))

    def _break(self):
        self._edit("rules/payout.rules", "n <= most.", "n > most.")
        self._edit("ledger/ledger.py", '{"cents": cents, "updated_at"', '{"cents": cents, "bank": "b", "updated_at"')
        self._edit("agent/fixtures/lost_parcel@delivered.expected.json", '"format": 1', '"format": 1, "extra": 1')
        (self.folder / "shop/fixtures/stale_provider_data@newer-reference.expected.json").unlink()
        logins = [
            json.dumps(line("login", name=name, word=word)) for name, word in (("ada", TOKEN), ("bob", "hunter22"))
        ]
        self._write("sessions/isplay.toml", 'evaluator = "sessions:Sessions"\n')
        self._write("sessions/sessions.py", SESSIONS)
        self._write("sessions/fixtures/logins.jsonl", "# Two users.\n\n{}\n# Then:\n{}\n".format(*logins))
        self._write("sessions/fixtures/later.jsonl", f"#@mark skip\n{logins[1]}\n")
        # Replaying it through its agent would import every SDK, which takes longer than all of these tests.
        self._write("chat/isplay.toml", "")
        self._write("chat/chat.rules", "relation asked(text: text)\nrule asked(t) :- user.message{text: t}.")
        self._write("chat/fixtures/parcel.jsonl", Path(__file__).with_name("captured_run.jsonl").read_text("utf-8"))
