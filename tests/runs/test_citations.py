import re

import pytest

from rlm.errors import UsageError
from rlm.runs.citations import Citations
from rlm.runs.quotes import printed_pattern
from tests import samples


@pytest.mark.parametrize(
    ("quote", "stored"),
    [
        ("its mainte-\nnance costs", "its maintenance costs"),
        ("its mainte- nance costs", "its maintenance costs"),
        ("a well-\nknown fact", "a well-known fact"),
        ("a chat-optimized model", "a chatoptimized model"),
        ("the framework holds", "the frame-work holds"),
        ("across the pages", "across the pa-\n\nges"),
        ("in 2019-\n2021", "in 2019-2021"),
        ("an eﬃcient oﬀer", "an efficient offer"),
        ("an efficient offer", "an ef-ficient offer"),
        ("灯台は一般に\n公開される", "灯台は一般に公開される"),
        ("灯台は一般に公開される", "灯台は一般に\n公開される"),
    ],
)
def test_a_printed_quote_is_found_wherever_its_lines_broke(quote, stored):
    assert re.fullmatch(printed_pattern(quote), stored)


@pytest.mark.parametrize(
    ("quote", "stored"),
    [
        ("pages 1-2", "pages 12"),
        ("pages 12", "pages 1-2"),
        ("fell to -5", "fell to 5"),
        ("x - 5", "x -5"),
        ("the rapist", "therapist"),
        ("is notable", "is not able"),
        ("灯台は公開される", "灯台は非公開される"),
    ],
)
def test_a_changed_quote_is_not_found(quote, stored):
    assert not re.search(printed_pattern(quote), stored)


def test_a_pdf_citation_has_its_page_and_the_stored_words(session, tmp_path):
    (tmp_path / "a.pdf").write_bytes(samples.pdf([["Cover"], *samples.REPORT]))
    (tmp_path / "b.txt").write_text("They will re-sign today.")
    session.load([str(tmp_path)])
    citations = Citations(session.corpus())
    quote = "the well-\nknown lighthouse will stay open, although its mainte-\nnance costs"
    citation = citations.add(quote)
    assert (citation.page, citation.location) == (2, "page 2")
    assert citation.quote == "the well-known lighthouse will stay open, although its maintenance costs"
    assert citations.add(quote, "a.pdf", near=0) == citation
    for invented in ("the well-known lighthouse will stay shut", "They will resign today."):
        with pytest.raises(UsageError, match="not in the corpus"):
            citations.add(invented)
