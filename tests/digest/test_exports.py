"""An export holds no credential, and says which span files differ from their hash."""

import json

import rlm
from rlm.world.export import export
from rlm.world.results import SpanRef

SECRET = "gh" + "p_" + "Zq7Lm2Xw9Rt4Yp6Vb8Nc3Kd5Hf1Js0Ga7Ue2"


def test_an_export_is_masked_and_still_valid(session, tmp_path):
    text = f"plain words\nkey {SECRET}\n"
    (document,) = session.load([rlm.Text(text, name=f"curl {SECRET}")]).loaded
    for start, end in ((0, 11), (12, len(text))):
        content = {"password": "hunter2", "notes": [f'said "{SECRET}"'], "tokens": 5}
        session.store_artifact("note", content, span=SpanRef(doc_id=document.doc_id, start=start, end=end))
    export(session, tmp_path / "out")
    assert not any(SECRET[4:] in path.read_text() for path in (tmp_path / "out").rglob("*.*"))
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    spans = {(tmp_path / "out" / span["file"]).read_text(): span["masked"] for span in manifest["spans"]}
    assert spans == {"plain words": False, "key [masked]\n": True}
    artifact = json.loads((tmp_path / "out" / manifest["artifacts"][0]["file"]).read_text())
    assert artifact["content"] == {"password": "[masked]", "notes": ['said "[masked]"'], "tokens": 5}
