import re

import msgspec.inspect
import pytest

from pytest_isplay.project.config import Config
from tests.frameworks.support_agent.mock_server import Handler
from tests.support.docs import run_page
from tests.support.harness import REPOSITORY
from tests.support.live import Server

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
WITH_EXAMPLES = [
    page for page in PAGES if re.search(r"(?<!not run -->)\n```(console|python)\n", page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run_as_shown(page, box, request, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for library in re.findall(r"^<!-- needs: (\w+) -->$", text, re.MULTILINE):
        pytest.importorskip(library)
    if "<!-- scripted model -->" in text:
        request.addfinalizer((server := Server(Handler)).stop)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert run_page(page, box) > 0


@pytest.mark.parametrize(
    "page", [*PAGES, REPOSITORY / "CHANGELOG.md", REPOSITORY / "example_project/README.md"], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    for file, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / file if file else page).read_text(encoding="utf-8"), re.MULTILINE
        )
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def keys_of(structure, prefix=""):
    for field in msgspec.inspect.type_info(structure).fields:
        table = getattr(field.type, "value_type", field.type)
        if isinstance(table, msgspec.inspect.StructType):
            yield from keys_of(table.cls, f"{field.name}." + "NAME." * (table is not field.type))
        else:
            yield prefix + field.name


def test_the_table_of_settings_has_every_key_and_no_other():
    table = (REPOSITORY / "docs/settings.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `([\w.]+)`", table, re.MULTILINE)) == sorted(keys_of(Config))
