"""The question sets of the lookup benchmark. Each has a part to tune on, and a part that is only measured."""

import json
import random
import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

_QUESTIONS = Path(__file__).parent / "questions"
_LEFT_OUT = 3
MANUALS = {
    "beets": ("2.3.1", r"docs/.+"),
    "black": ("24.10.0", r"docs/(?!change_log).+"),
    "cibuildwheel": ("2.22.0", r"docs/[^/]+"),
    "click": ("8.1.8", r"docs/[^/]+"),
    "coverage": ("7.6.10", r"doc/[^/]+"),
    "flask": ("3.1.0", r"docs/.+"),
    "gunicorn": ("23.0.0", r"docs/source/(?![^/]*news)[^/]+"),
    "hatch": ("1.14.1", r"docs/.+"),
    "mypy": ("1.14.1", r"docs/source/(?!changelog)[^/]+"),
    "nikola": ("8.3.1", r"docs/[^/]+"),
    "pip": ("24.3.1", r"docs/html/(?!development/|news).+"),
    "pyinstaller": ("6.11.1", r"doc/.+"),
    "pytest": ("8.3.4", r"doc/en/(?!announce/|changelog|reference/plugin_list).+"),
    "scrapy": ("2.12.0", r"docs/(?!README|contributing).+"),
    "sqlite-utils": ("3.38", r"docs/[^/]+"),
    "supervisor": ("4.2.5", r"docs/[^/]+"),
}


@dataclass(frozen=True)
class Question:
    text: str
    right: str | None
    """A pattern that a right answer holds, ignoring case. None where the only right answer is "not found"."""


@dataclass(frozen=True)
class QuestionSet:
    name: str
    folder: Path
    questions: list[Question]


def squad(data: Path, folder: Path, *, tuning: bool) -> QuestionSet:
    """A file for each article but three. Questions about those three have no answer."""
    articles = json.loads((data / "squad2/dev-v2.0.json").read_bytes())["data"]
    chance = random.Random(0)
    chance.shuffle(articles)
    folder.mkdir(exist_ok=True)
    present, absent = [], []
    for number, article in enumerate(articles):
        asked = [entry for paragraph in article["paragraphs"] for entry in paragraph["qas"] if entry["answers"]]
        if number < _LEFT_OUT:
            absent += [Question(entry["question"], None) for entry in asked]
            continue
        text = "\n\n".join(paragraph["context"] for paragraph in article["paragraphs"])
        (folder / f"{article['title']}.txt").write_text(text + "\n", "utf-8")
        present += [Question(entry["question"], _any_of(entry["answers"])) for entry in asked]
    chance.shuffle(present)
    chance.shuffle(absent)
    return QuestionSet("SQuAD 2", folder, present[200:300] + absent[50:200] if tuning else present[:200] + absent[:50])


def _any_of(answers: list[dict[str, str]]) -> str:
    """As SQuAD's own scoring does, it disregards punctuation and a leading article."""
    texts = (re.sub(r"^(?:the|an?) ", "", answer["text"], flags=re.IGNORECASE) for answer in answers)
    return "|".join(r"\b" + r"\W+".join(words) + r"\b" for text in texts if (words := re.findall(r"\w+", text)))


def manual(project: str, folder: Path) -> QuestionSet:
    """A manual that comes with its project's source distribution, which pip fetches."""
    version, pages = MANUALS[project]
    into = folder / "archives" / project
    fetch = ["download", "--quiet", "--no-deps", "--no-binary", project, "--dest", str(into), f"{project}=={version}"]
    subprocess.run([sys.executable, "-m", "pip", *fetch], check=True)
    [fetched] = into.glob(f"*-{version}.tar.gz")
    root = fetched.name.removesuffix(".tar.gz")
    with tarfile.open(fetched) as archive:
        wanted = [one for one in archive if re.fullmatch(rf"{root}/{pages}\.(?:rst|md)", one.name)]
        archive.extractall(folder, wanted, filter="data")
    return QuestionSet(f"The manual of {project}", folder / root, written(f"{project}.txt"))


def written(name: str) -> list[Question]:
    lines = (_QUESTIONS / name).read_text("utf-8").splitlines()
    pairs = (line.partition(" => ") for line in lines if not line.startswith("#"))
    return [Question(question, right or None) for question, _, right in pairs]
