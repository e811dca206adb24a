import re

import pytest

from rlm.config.settings import Settings
from tests.conftest import CHECKOUT
from tests.docs.references import COMMAND, DOCS, PAGES

README = CHECKOUT / "README.md"
MANUAL = [README, *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", PAGES)
def test_a_reference_is_what_the_code_gives(name):
    assert (DOCS / name).read_text("utf-8") == PAGES[name](), f"Run: {COMMAND}"


@pytest.mark.parametrize("page", [*MANUAL, CHECKOUT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert {page.name for page in MANUAL[1:]} <= set(re.findall(r"\]\(docs/([\w-]+\.md)", README.read_text("utf-8")))


def test_every_setting_is_documented():
    def keys(model):
        for name, field in model.model_fields.items():
            if name != "warnings":
                yield name
            if hasattr(field.annotation, "model_fields"):
                yield from keys(field.annotation)

    words = set(re.findall(r"\w+", "".join(page.read_text("utf-8") for page in MANUAL)))
    assert set(keys(Settings)) <= words
