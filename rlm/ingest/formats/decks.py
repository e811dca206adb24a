"""Writes a presentation of any format, slide by slide."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rlm.ingest.formats import pictures
from rlm.ingest.formats.output import Output, numbered
from rlm.ingest.formats.packages import Picture
from rlm.ingest.skips import Skip


@dataclass
class Slide:
    titles: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    pictures: Sequence[Picture] = ()
    hidden: bool = False


def write_deck(output: Output, slides: Iterable[Slide | None]) -> None:
    """Writes the slides, and reports those that are missing, unread or hidden.

    None stands for a slide that the file has lost.
    """
    start = output.chars
    found: dict[str, list[int]] = {"missing": [], "unread": [], "pictured": [], "hidden": []}
    for number, slide in enumerate(slides, 1):
        if slide is None:
            found["missing"].append(number)
            continue
        label, before = f"slide {number}", output.chars
        output.mark(label, number)
        for text in (*(f"# {title}" for title in slide.titles if title.strip()), *slide.texts):
            output.paragraph(text)
        if output.chars > before and slide.pictures:
            found["pictured"].append(number)
        elif not pictures.read_all(output, slide.pictures, label, number):
            found["unread"].append(number)
        for kind, lines in (("notes", slide.notes), ("comments", slide.comments)):
            if text := "\n".join(filter(str.strip, lines)):
                output.mark(f"{label}, {kind}", number)
                output.paragraph(f"{kind.title()}: {text}")
        if slide.hidden:
            found["hidden"].append(number)
    if output.chars == start and found["unread"]:
        raise Skip("unreadable", f"has only pictures and no text; {output.scans.advice}")
    if output.chars == start and found["missing"]:
        raise Skip("unreadable", "damaged: its slides are missing")
    for kind, report, what in (
        ("unread", output.gap, f"pictures but no text; {output.scans.advice}"),
        ("missing", output.gap, "been lost from the file"),
        ("pictured", output.warn, "pictures beside the text, which are not read"),
        ("hidden", output.warn, "been hidden in the presentation, and read too"),
    ):
        if found[kind]:
            report(f"{numbered('slide', found[kind])} {what}")
