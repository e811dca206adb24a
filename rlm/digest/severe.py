"""Watches a text of any kind for its rare severe lines, which a digest of its shape would pass over."""

import re

# Worst first.
_WORDS = (
    *("FATAL", "Fatal", "fatal", "CRITICAL", "PANIC", "panic:", "EMERG", "SEVERE", "Segmentation fault", '"critical"'),
    *('"level":60', "ERROR", '"error"', '"level":50', "FAILED", '"failed"'),
)
# These are common in source and prose, so they count only where a program would print them.
_REPORTS = {
    "Error": r"^\S*Error: |^\w+ Error(?: at |:)",
    "Exception": r"^\S*Exception(?:: | in thread )",
    "error: ": r"^(?:\S+: )?error: ",
    "*** ": r"^\S+: \*\*\* ",
}
_RARE = 3
_MOST_FORMS = 500
_DIGITS = bytes(range(48, 58))


class SevereLines:
    def __init__(self) -> None:
        self._by_word: dict[str, dict[bytes, list[int]]] = {word: {} for word in (*_WORDS, *_REPORTS)}
        """For each word and each line without its digits: the first such line's number, and how many there are."""
        self._texts: dict[int, str] = {}

    def add(self, lines: list[str], first: int) -> None:
        text = "\n".join(lines)
        for word in filter(text.__contains__, self._by_word):
            # Not within a name, and not as the key of a field.
            alone = re.compile(_REPORTS.get(word) or rf'(?<![\w.]){re.escape(word)}(?!\w)(?!(?<="):|":)')
            forms = self._by_word[word]
            for number, line in enumerate(lines, first):
                if word in line and alone.search(line):
                    form = line.encode().translate(None, _DIGITS)[:300]
                    if form in forms:
                        forms[form][1] += 1
                    elif len(forms) < _MOST_FORMS:
                        # What follows a colon may be on the next line.
                        end = number - first + (2 if line.endswith(":") else 1)
                        forms[form], self._texts[number] = [number, 1], " ".join(lines[number - first : end])

    def rare(self) -> list[tuple[int, str, str]]:
        """Each line's number, its text and its word: those of the rarest and worst words first."""
        found: dict[int, str] = {}
        for word, forms in sorted(self._by_word.items(), key=lambda entry: len(entry[1]) > 2 * _RARE):
            for number, count in forms.values():
                if count <= _RARE or len(forms) <= _RARE:
                    found.setdefault(number, word)
        return [(number, self._texts[number], word) for number, word in found.items()]
