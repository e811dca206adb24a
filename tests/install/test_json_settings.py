import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlm.install.json_settings import JsonSettings

KEYS = st.sampled_from(["a", "b", "é", '"', "//"])
VALUES = st.recursive(
    st.sampled_from([None, 2, "x", "/*", "]"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 2, "\t"]))
def test_any_values_can_be_rewritten_as_any_others(old, new, indent):
    assert json.loads(JsonSettings(json.dumps(old, indent=indent)).rewritten(new)) == new


@pytest.mark.parametrize(
    "text",
    [
        '{"list":[1.50,1e3],"name":"\\u00e9é"}',
        '\ufeff{\r\n\t"list": [\r\n\t\t1\r\n\t]\r\n}\r\n',
        '{"same": 1, "same": 2, "list": []}',
        '// top\n{\n  /* why */ "list": [1, 2,], // a note\n  "url": "a://b", // last\n}\n',
    ],
)
def test_adding_and_then_removing_restores_every_character(text):
    settings = JsonSettings(text, comments=True)
    old = settings.values()
    new = old | {"list": [*old["list"], {"x": 1}], "rlm": {"y": [2]}}
    changed = JsonSettings(settings.rewritten(new), comments=True)
    assert changed.values() == new
    assert changed.rewritten(old) == text


def test_a_comment_outlives_the_member_after_it():
    settings = JsonSettings('{\n  "a": 1, // about a\n  "rlm": 2\n}', comments=True)
    written = settings.rewritten({"a": 1})
    assert "// about a" in written and JsonSettings(written, comments=True).values() == {"a": 1}


@pytest.mark.parametrize("text", ['{"a": 1, GONE}', '{GONE, "a": 1}', '{\n  GONE,\n  "a": 1\n}', "{GONE}"])
def test_comments_outlive_the_section_that_held_them(text):
    gone = '"//s" /*1*/: { // 2\n "rlm": ["a://b" /*3*/, 2], /*4*/ // 5\n}'
    settings = JsonSettings(text.replace("GONE", gone), comments=True)
    left = {key: value for key, value in settings.values().items() if key == "a"}
    written = settings.rewritten(left)
    assert JsonSettings(written, comments=True).values() == left
    assert re.findall(r"/[/*] ?(\w)", written) == list("12345")


@pytest.mark.parametrize(
    "text", ['{\n  "a": 1 // about a\n}', '{\n  "a": 1, // about a\n}', "// about a", "{ // about a\n}"]
)
def test_a_comment_stays_where_it_was_when_a_member_is_added(text):
    settings = JsonSettings(text, comments=True)
    written = settings.rewritten(settings.values() | {"rlm": 2})
    assert written.index("// about a") < written.index("rlm") and JsonSettings(written, comments=True).values()["rlm"]


@pytest.mark.parametrize("text", ["[]", "{", '{"a": 1,}', '{"a" 1}', "{a: 1}", "{} {}", "{} // note", "[" * 9000])
def test_what_is_not_one_json_object_is_refused(text):
    with pytest.raises(ValueError):
        JsonSettings(text)
