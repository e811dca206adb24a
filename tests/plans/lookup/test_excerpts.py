import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlm
from rlm.plans.lookup.excerpts import MAX_CHARS, excerpts
from rlm.world.corpus import Hit

MANUAL = """\
---
title: Kettle guide
---

## Boiling

Press the lever:

```sh
# not a heading

boil --now
```

Limits
======

| Part | Limit |
|---|---|
| Water | 1.7 litres |
| Mode | `hot\\|warm` |
"""


def cut_up(session, text, name):
    doc_id = session.load(rlm.Text(text, name)).loaded[0].doc_id
    corpus = session.corpus()
    stored = corpus.read(doc_id, 0, len(text))
    return stored, excerpts(corpus, [Hit(doc_id, name, 1, 0, len(stored), stored)])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_example_stays_with_its_paragraph_and_a_row_gets_its_columns(session, newline):
    _, found = cut_up(session, MANUAL.replace("\n", newline), "kettle.md")
    assert [(excerpt.subject, excerpt.shown) for excerpt in found[1:]] == [
        ("kettle / Kettle guide / Boiling", "Press the lever: ```sh # not a heading boil --now ```"),
        ("kettle / Kettle guide / Limits", "Part: Water; Limit: 1.7 litres"),
        ("kettle / Kettle guide / Limits", "Part: Mode; Limit: `hot\\|warm`"),
    ]


REFERENCE = """\
.. _top:

============
Kettle guide
============

Use :func:`~kettle.boil`, as `the maker <https://example.com/a>`_ says::

    boil --now

.. _limit:

.. option:: --limit

    The most ``water`` to heat.
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_judge_reads_restructured_text_under_its_headings_and_without_its_marks(session, newline):
    _, found = cut_up(session, REFERENCE.replace("\n", newline), "kettle.rst")
    assert [excerpt.judged for excerpt in found] == [
        "kettle / Kettle guide: Use kettle.boil, as the maker says: boil --now",
        "kettle / Kettle guide / --limit: --limit The most water to heat.",
    ]


def test_a_long_section_is_not_cut_between_an_example_and_its_introduction(session):
    filler, example = "Water is wet. " * 52, "Press the lever::\n\n    " + "boil --now " * 9 + "--quietly"
    _, (first, second) = cut_up(session, f"{filler}\n\n{example}\n", "kettle.rst")
    assert (first.text, second.text) == (filler.strip(), example)


def test_each_row_of_a_table_and_line_of_a_log_stands_alone(session):
    _, rows = cut_up(session, 'id;note\n1;"a;b"\n2;\n', "rows.csv")
    assert [row.shown for row in rows] == ["id: 1; note: a;b", "id: 2"]
    log = "2026-03-01 09:00:00 INFO began\n2026-03-01 09:01:00 ERROR failed\n"
    assert [line.shown for line in cut_up(session, log, "syslog.1")[1]] == log.splitlines()


PARTS = ["word ", "End. Next", "\n", "\n\n", "# ", "```", "|", "- ", "====", "x" * 500, "語。", '"', ",", "\r", "\x07"]
PARTS += ["::", ".. option:: a", ".. _a:", "\n\n# `a`\n\n"]


def test_an_excerpt_is_the_stored_text_and_never_too_long(session):
    @given(st.lists(st.sampled_from(PARTS), max_size=40), st.sampled_from(["a.md", "a.csv"]))
    def check(parts, name):
        stored, found = cut_up(session, "Start " + "".join(parts), name)
        for excerpt in found:
            assert excerpt.text.strip() and len(excerpt.text) <= MAX_CHARS
            whole = excerpt.lead + excerpt.text + "".join(excerpt.sequel)
            assert stored[excerpt.start - len(excerpt.lead) :].startswith(whole)

    check()


SETTINGS = """\
.. The next part is generated.

    print("not for readers")

Use
===

[run] quiet
...........

Say less.

.. code-block:: ini

    quiet = true
"""


def test_any_underline_makes_a_heading_and_a_comment_is_no_answer(session):
    _, found = cut_up(session, SETTINGS, "kettle.rst")
    assert [excerpt.judged for excerpt in found] == ["kettle / Use / [run] quiet: Say less. quiet = true"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (".. and then it boiled.", "diary.txt"),
        ("Ran the tests\n......\n\nAll is well.", "diary.txt"),
        (".. index:: port\n.. note:: The port is 80.", "kettle.rst"),
        (".. [RFC-2616] It defines the verbs.", "kettle.rst"),
    ],
)
def test_what_only_looks_like_a_comment_or_a_heading_is_kept(session, text, name):
    _, found = cut_up(session, text, name)
    assert [excerpt.text for excerpt in found] == [text]
