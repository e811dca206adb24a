"""Reads an EPUB book in the order of its spine."""

import posixpath
import re

from rlm.ingest.formats import charsets, html
from rlm.ingest.formats.output import Output
from rlm.ingest.formats.packages import Package, open_package, resolve
from rlm.ingest.skips import Skip

_ENCRYPTION = "META-INF/encryption.xml"


def read(path: str, output: Output, encoding: str | None) -> None:
    with open_package(path) as package:
        roots = [root.get("full-path", "") for root in package.elements("META-INF/container.xml", "rootfile")]
        if not roots:
            raise Skip("unreadable", "damaged: it does not say where its contents are")
        book = package.tree(roots[0])
        items = {item.get("id"): resolve(roots[0], item.get("href", "")) for item in book.iter("item")}
        spine = [items.get(entry.get("idref"), entry.get("idref", "")) for entry in book.iter("itemref")]
        # Books without DRM list their fonts here too.
        locked = package.elements(_ENCRYPTION, "CipherReference") if _ENCRYPTION in package else ()
        if {resolve("", entry.get("URI", "")) for entry in locked}.intersection(spine):
            raise Skip("unreadable", "encrypted (DRM); get a copy without it")
        about = [
            (name, entry.text) for tag, name in (("title", "Title"), ("creator", "Author")) for entry in book.iter(tag)
        ]
        output.paragraph("\n".join(f"{name}: {text.strip()}" for name, text in about if text))
        start = output.chars
        for part in dict.fromkeys(spine):
            if part in package:
                _chapter(package, part, output)
            else:
                output.gap(f"chapter {part} has been lost from the file")
        if output.chars == start:
            raise Skip("unreadable", "its chapters have no text (only pictures?)")


def _chapter(package: Package, part: str, output: Output) -> None:
    if re.search(r"\.(jpe?g|png|gif|webp)$", part, re.IGNORECASE):
        output.warn(f"the picture {part} is not read")
        return
    with package.open(part) as file:
        data = file.read(charsets.MOST_BYTES + 1)
    if len(data) > charsets.MOST_BYTES:
        raise Skip("too large", f"chapter {part} is over {charsets.MOST_BYTES >> 20} MB")
    title, text = html.render(html.decode(data, output, None))
    heading = re.search(r"^#{1,6} (.+)", text[:1000], re.MULTILINE)
    output.mark(f'chapter "{(heading[1] if heading else title or posixpath.basename(part))[:80]}"')
    output.paragraph(text)
