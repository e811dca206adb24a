"""A scripted model for an analyst's jobs. It drops the last entry of every pack, and gives the rest backwards."""

import csv
import json
import re

from tests.samples import pdf, xlsx
from tests.scripts import pack_of

NOTICE = re.compile(r"(\w+) must give (\d+) days")
TEAMS = {"billing": "charged", "auth": "login"}


def teams(text):
    return [team for team, word in TEAMS.items() if word in text]


def entry(system, text):
    body = text.partition("\n\n")[2] if text.startswith(("File:", "Group:")) else text
    if "Propose" in system:
        return {"result": [{"label": team, "description": f"says {word}"} for team, word in TEAMS.items()]}
    if '"found"' in system:
        found = NOTICE.finditer(body)
        return {"found": [{"quote": each[0], "result": {"party": each[1], "days": int(each[2])}} for each in found]}
    if '"quotes"' in system and "too long to read at once" in body:
        parts = [json.loads(line) for line in body.splitlines() if line.startswith("{")]
        return {"quotes": [parts[-1]["quote"], "made up"], "result": str(sum(int(part["result"]) for part in parts))}
    if '"quotes"' in system:
        return {"quotes": [body.splitlines()[-1].split(" | ")[-1]], "result": str(len(body.splitlines()))}
    if '"days"' in system:
        found = NOTICE.search(body)
        return {"quote": found and found[0], "result": found and {"party": found[1], "days": int(found[2])}}
    return {"result": teams(body) if "every label" in system else next(iter(teams(body)), "other")}


def analyst(seen):
    pack = pack_of(seen)
    if pack[0][0] is None:
        return json.dumps(entry(seen.system, seen.prompt))
    return json.dumps({"results": [{"id": id, **entry(seen.system, text)} for id, text in reversed(pack[:-1])]})


def sent(provider):
    return [text for seen in provider.requests for _, text in pack_of(seen)]


def write_tickets(path, count):
    """Every third is about a login, and every fifth about a charge. The regions take turns."""
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "region", "amount", "body"])
        for n in range(count):
            words = [word for word, step in (("login fails", 3), ("charged twice", 5)) if n % step == 0]
            writer.writerow([f"{n:04}", ("north", "south")[n % 2], n, f"#{n} {', '.join(words) or 'hello'}"])
    return path


def write_contracts(folder):
    folder.mkdir()
    pages = [
        ["Acme must give 30 days of notice."],
        ["Nothing here."],
        ["Birch must give 60 days.", "Acme must give 30 days."],
    ]
    (folder / "lease.pdf").write_bytes(pdf(pages))
    (folder / "hosting.txt").write_text("Terms\n\nCedar must give 90 days.\n")
    (folder / "memo.txt").write_text("Lunch is at noon.\n")
    return folder


def write_book(path):
    sheets = {
        "Read Me": {1: ["From the desk"], 2: ["Two quarters"]},
        "Q1": {1: ["id", "body"], 2: [1, "login fails"], 3: [2, "charged twice"]},
        "Q2": {1: ["ID", "Body", "urgent"], 2: [3, "hello", "yes"], 5: [4, "login again", "no"]},
    }
    path.write_bytes(xlsx(sheets))
    return path
