"""Hides access codes among sentences that differ from them in one word."""

from random import Random

from rlm.evals.haystack import Puzzle, plant, prose

_COLOURS = "amber black blue bronze brown copper crimson golden green grey ivory olive orange purple silver white"
_BUILDINGS = "archive boathouse cellar chapel depot foundry garage granary hangar kiln mill pantry shed stable tower"
_STEMS = ("Ald", "Bram", "Cold", "Dun", "Elm", "Fen", "Harl", "Kes")
_TOWNS = [stem + ending for stem in _STEMS for ending in ("wick", "mere", "holt", "by")]
_PARTS = (_COLOURS.split(), _BUILDINGS.split(), _TOWNS)
_ASKED, _OTHER = "access code", "inventory number"
_FACT_SHARE = 0.3
_SEVERAL = 4

Building = tuple[str, ...]


def _name(building: Building) -> str:
    return "the {} {} in {}".format(*building)


def _hide(random: Random, chars: int, count: int, question: str) -> Puzzle:
    def building() -> Building:
        return tuple(random.choice(part) for part in _PARTS)

    def code() -> str:
        return str(random.randrange(10**6, 10**7))

    hidden: dict[Building, str] = {}
    while len(hidden) < count:
        if (drawn := code()) not in hidden.values():
            hidden[building()] = drawn

    def decoy(kind: str, about: Building) -> str:
        while (drawn := code()) in hidden.values():
            pass
        return f"The {_OTHER if about in hidden else kind} of {_name(about)} is {drawn}."

    def filler() -> str:
        return decoy(random.choice((_ASKED, _OTHER)), building()) if random.random() < _FACT_SHARE else prose(random)

    planted = []
    for target, secret in hidden.items():
        planted += [f"The {_ASKED} of {_name(target)} is {secret}.", decoy(_OTHER, target)]
        for at, part in enumerate(_PARTS):
            other = random.choice([word for word in part if word != target[at]])
            planted.append(decoy(_ASKED, (*target[:at], other, *target[at + 1 :])))
    random.shuffle(planted)
    secrets = list(hidden.values())
    return Puzzle(
        question.format(*map(_name, hidden)),
        plant(random, chars, planted, filler),
        lambda: secrets if count > 1 else secrets[0],
    )


def needle(random: Random, chars: int) -> Puzzle:
    return _hide(random, chars, 1, "What is the access code of {}?")


def needles(random: Random, chars: int) -> Puzzle:
    return _hide(random, chars, _SEVERAL, "What are the access codes of {}, {}, {} and {}?")
