import io
import mailbox

import pytest

from rlm.ingest import mailboxes
from rlm.ingest.archives import zstd
from tests import samples

PLAIN = b"From: al@example.org\nSubject: Lunch\n\nNoon?\nFrom here on, yes.\n"


def texts(session, path):
    return [session.peek(each.doc_id).content for each in session.load(path).loaded]


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir])
def test_each_message_is_a_document_with_its_attachments(session, tmp_path, kind):
    box = kind(tmp_path / "Inbox")
    box.add(samples.eml())
    box.add(PLAIN)
    box.close()
    lunch, report = sorted(texts(session, tmp_path / "Inbox"), key=len)
    assert lunch == PLAIN.decode() + "\n"
    assert "The café is open." in report and "The ferry leaves at noon." in report


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("block", [7, 2**20])
def test_only_a_messages_first_line_parts_an_mbox(monkeypatch, ending, block):
    monkeypatch.setattr(mailboxes, "_BLOCK", block)
    data = ((b"From - Wed Mar  4 10:00:00 2026\n" + PLAIN + b"\n") * 3).replace(b"\n", ending)
    found = [read(1000).strip() for _, read in mailboxes.messages(data[:60], io.BytesIO(data[60:]).read)]
    assert found == [PLAIN.replace(b"\n", ending).strip()] * 3


def test_zstd_is_read_through_all_its_frames(session, tmp_path):
    (tmp_path / "app.log.zst").write_bytes(zstd.compress(b"one\n") + zstd.compress(b"two\n"))
    assert texts(session, tmp_path / "app.log.zst") == ["one\ntwo\n"]


def test_a_damaged_zstd_file_stops_only_itself(session, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "a.log.zst").write_bytes(zstd.compress(b"one\n" * 99)[:5] + b"\xff" * 30)
    (folder / "b.log").write_text("two\n")
    result = session.load(folder)
    assert len(result.loaded) == 1 and "zstd file" in result.errors[0]
