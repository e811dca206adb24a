import io
import zipfile

import pytest

from rlm.ingest.formats import identify
from rlm.ingest.formats.extraction import extract
from rlm.ingest.skips import Skip


@pytest.fixture
def format_of():
    def format_of(name, content):
        def names():
            try:
                return zipfile.ZipFile(io.BytesIO(content)).namelist()
            except (zipfile.BadZipFile, ValueError, NotImplementedError):
                raise Skip("unreadable", "a damaged zip file") from None

        return identify(name, content[: 2**16], names)

    return format_of


@pytest.fixture
def read(tmp_path, format_of):
    """Gives a document's text, and its marks, gaps and warnings."""

    def read(name, content, encoding=None):
        format = format_of(name, content)
        if format is None:
            return None, None
        (tmp_path / "in").write_bytes(content)
        found = extract(str(tmp_path / "in"), format, str(tmp_path / "out"), encoding)
        text = (tmp_path / "out").read_bytes().decode()
        offsets = [mark[0] for mark in found["marks"]]
        assert offsets == sorted(set(offsets)) and all(at < len(text) for at in offsets) and "\r" not in text
        return text, found

    return read
