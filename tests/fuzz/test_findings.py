import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_are_parsed_to_their_end(name):
    for variant, data in TARGETS[name].seeds():
        TARGETS[name].parse(variant, data)
