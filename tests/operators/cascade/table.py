"""A table that the tiny encoder can tell apart, and a scripted model's labels for it."""

import random
import zlib
from collections import Counter

import rlm
from tests.scripts import mapping, pack_of

LABELS = ["health", "money", "weather"]
TOPICS = {"doctor": "health", "invoice": "money", "storm": "weather"}


def notes(count):
    """Each has a topic and some other words. One in six is about the river, and then nothing shows its label."""
    rng = random.Random(0)
    topics = [*TOPICS] * 5 + ["river"] * 3
    others = ["visit", "monday", "garden", "vehicle"]
    return [" ".join([rng.choice(topics), *rng.choices(others, k=2), str(number)]) for number in range(count)]


def at_random(text):
    return LABELS[zlib.crc32(text.encode()) % 3]


def label_of(text):
    return TOPICS.get(text.split()[0]) or at_random(text)


labeller = mapping(label_of)
NOTES = notes(1500)


def job(items=NOTES, **options):
    return rlm.map("What about?", items=items, **{"labels": LABELS, "agreement": 0.95, "pack": 100, **options})


def agreed(records):
    """The share of the results that are the model's labels."""
    results = [record for record in records if record["result"]]
    return sum(record["result"] == label_of(record["item"]) for record in results) / len(results)


def asked(requests):
    return Counter(text for seen in requests for _, text in pack_of(seen))
