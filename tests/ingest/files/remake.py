"""Has LibreOffice write the documents in this folder, so that the readers are tested on another program's files."""

import gzip
import subprocess
import tempfile
from pathlib import Path

from tests import samples

HERE = Path(__file__).parent

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bills.xlsx").write_bytes(samples.bills())
        for source, formats in (
            (HERE / "contract.fodt", "doc docx odt rtf"),
            (HERE / "deck.fodp", "odp ppt"),
            (folder / "bills.xlsx", "ods xls"),
        ):
            for format in formats.split():
                subprocess.run(
                    ["soffice", "--headless", "--convert-to", format, "--outdir", folder, source], check=True
                )
                made = folder / f"{source.stem}.{format}"
                (HERE / f"{made.name}.gz").write_bytes(gzip.compress(made.read_bytes(), mtime=0))
