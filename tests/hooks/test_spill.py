import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlm.hooks import spill
from rlm.hosts.events import Event
from tests.hooks.conftest import log

TEXT = st.lists(st.sampled_from(['"', "\\", "\\u", "\n", "a", "é", "😀", "\0"]), min_size=41, max_size=90).map("".join)


@given(TEXT, st.booleans(), st.integers(1, 30))
@pytest.mark.slow
def test_a_long_string_reaches_its_file_whole_wherever_the_blocks_are_cut(monkeypatch, tmp_path, text, ascii, size):
    monkeypatch.setattr(spill, "_KEPT_CHARS", 40)
    data = json.dumps({"a": ['"😀', 1], "text": text, "b": "\\"}, ensure_ascii=ascii).encode()
    reader, event = spill.Spill(str(tmp_path)), Event("output", "s")
    payload = reader.parse(data[at : at + size] for at in range(0, len(data), size))
    event.text = payload.pop("text")
    assert reader.restore(event) and payload == {"a": ['"😀', 1], "b": "\\"}
    assert (Path(event.saved).read_bytes().decode(), event.text) == (text, "")


def test_a_huge_output_on_stdin_is_stored_and_a_huge_image_left_alone(host, original):
    text = log(90_000)
    assert original(host.ran("Grep", {"pattern": "x"}, {"content": text})["content"]) == text
    assert (
        host.ran("mcp__db__shot", {}, [{"type": "text", "text": log()}, {"type": "image", "data": "A" * 5_000_000}])
        is None
    )
