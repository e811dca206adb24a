"""The answer, its files and the labels of calls, as the page holds them."""

import base64
import re

import pytest

import rlm
from rlm.report.markdown import Html
from rlm.runs.results import Unchecked
from tests.report.scenes import data, page, words
from tests.scripts import root


def html(text, *unchecked):
    claims = [Unchecked(kind=kind, text=claim) for kind, claim in unchecked]
    return str(Html({1: 'a.log:2: "x"'}, {"a b.csv": "file-1"}).markdown(text, claims))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Cause\n\n**bold**, *slanted*", "<h2>Cause</h2>\n<p><strong>bold</strong>, <em>slanted</em></p>"),
        ("| a |\n|--:|\n| 1 |", '<td class="right">1</td>'),
        ("one\ntwo", "one<br />\ntwo"),
        ("2*3*4, <*> to <*>, __init__, C:\\_x, &amp;", "2*3*4, &lt;*&gt; to &lt;*&gt;, __init__, C:\\_x, &amp;amp;"),
        ("<b onclick=x>hi</b>", "&lt;b onclick=x&gt;hi&lt;/b&gt;"),
        ("![chart](https://example.com/a.png)", "<p>chart (https://example.com/a.png)</p>"),
        ("[x](javascript:alert(1)) [y](/etc/passwd)", '[x](javascript:alert(1)) <a title="/etc/passwd">y</a>'),
        ("[table](out/a%20b.csv)", '<a href="#file-1">table</a>'),
        ("so [1], [2], `[1]`", '-1" title="a.log:2: &#34;x&#34;">[1]</a>, [2], <code>[1]</code>'),
        ("[1]: the cause", "[1]</a>: the cause"),
    ],
)
def test_markdown_is_rendered_and_the_rest_stays_text(text, expected):
    assert expected in html(text)


def test_only_the_unchecked_claims_are_marked():
    marked = html('2. Of 1,212, **2** said "it *all* fell" in 2.5 s', ("number", "2"), ("quote", "it *all* fell"))
    assert re.findall("<mark[^>]*>(.*?)</mark>", marked) == ["2", "&#34;it ", "all", " fell&#34;"]
    assert marked.startswith('<ol start="2">')


def test_saved_files_are_shown_masked_and_only_harmless_ones_can_be_downloaded(provider):
    key = "sk-ant-api03-" + "a1B2" * 20
    provider.script = root(
        "save('t.csv', [{'hour': n, 'errors': n * 2} for n in range(300)])\n"
        "save('page.html', '<script>go()</script>'); save('c.svg', '<svg><rect/></svg>'); save('x.bin', bytes(9))\n"
        "save('notes.md', '## Key\\n' + docs[0].text)\nFINAL('Done.')"
    )
    rlm.run("q", rlm.Text(key))
    markup = page()
    assert "hour errors 0 0 1 2" in words(markup, "answer") and "start of the table" in markup
    assert "&lt;script&gt;go()" in markup and "<h2>Key</h2>" in markup and key not in markup
    assert re.findall('download="(.*?)"', markup) == ["t.csv"]
    image = base64.b64decode(re.search(r'<img src="data:image/svg\+xml;base64,(.*?)"', markup)[1])
    assert image == b'<svg xmlns="http://www.w3.org/2000/svg"><rect/></svg>'


def test_the_calls_of_a_batch_can_be_told_apart(provider):
    provider.script = root(
        "FINAL(llm_query_batched(['Sum up this chapter. ' * 20 + x for x in ('Ahab', 'Pip', 'Pip')]))"
    )
    rlm.run("q", rlm.Text("x"))
    labels = {call["label"] for call in data(page())["nodes"][0]["children"]}
    assert sorted(label.rpartition(" ")[2].lstrip("…") for label in labels) == ["Ahab", "Pip", "Pip"]


def test_a_strip_paints_as_much_as_was_read(provider):
    provider.script = root("FINAL(len(grep('hit', limit=1000)))")
    rlm.run("q", rlm.Text(("hit" + "x" * 56 + "\n" + "other....\n" * 94) * 160))
    markup = page()
    painted = sum(map(float, re.findall(r'<rect class="found" x="\d+" width="([\d.]+)"', markup)))
    assert "5.9%" in words(markup, "corpus") and 0.059 <= painted / 300 <= 0.07


def test_a_held_answer_shows_in_its_turn_and_among_the_events(provider):
    provider.script, events = root("FINAL('9,120 errors')"), []
    rlm.run("q", rlm.Text("x"), on_event=events.append)
    assert [event.kind for event in events].count("held") == 1
    assert re.search("Turn 1 .* answer held .* The number 9,120: .* Turn 2", words(page(), "turns"))
