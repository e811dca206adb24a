"""Writes the number of a clause or a list item as the page shows it."""

_ROMAN = dict(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


def numeral(number: int, style: str, *, doubling: bool = True) -> str:
    """Formats a number in a list's style.

    `style` is how 1 is written. After z and aa, Word goes on `doubling` with bb, and a browser with ab.
    """
    if not 0 < number < 4000:
        return str(number)
    if style in ("A", "I"):
        return numeral(number, style.lower(), doubling=doubling).upper()
    if style == "a":
        rounds, last = divmod(number - 1, 26)
        letter = chr(ord("a") + last)
        return letter * (rounds + 1) if doubling or not rounds else numeral(rounds, "a", doubling=False) + letter
    if style == "i":
        letters = ""
        for value, sign in _ROMAN.items():
            times, number = divmod(number, value)
            letters += sign * times
        return letters
    if style == "1st":
        return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
    return f"{number:02}" if style == "01" else str(number)
