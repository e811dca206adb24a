"""The counting questions that the sql plan is tuned on. They are model-written.

The right answers are worked out here in plain Python. Those about logs come from LogPAI's own labels.
"""

import csv
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Cases:
    sources: list[Path]
    answers: dict[str, object]
    """By question: a number, a name, or a number for each of several names."""


def tuning(data: Path, examples: Path, folder: Path) -> list[Cases]:
    return [_logs(data / "loghub"), _shop(folder), _banking(data / "banking77/test.csv"), *_examples(examples, folder)]


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def commonest(values: Iterable[object]) -> object:
    (first, most), (_, fewer) = Counter(values).most_common(2)
    assert most > fewer
    return first


def totals(rows: list[Row], key: Callable[[Row], str], column: str) -> Counter[str]:
    sums: Counter[str] = Counter()
    for row in rows:
        sums[key(row)] += row[column]
    return sums


def write(path: Path, rows: list[Row]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def _logs(folder: Path) -> Cases:
    names = ("Zookeeper", "Hadoop", "HDFS")
    logs = {name: read(folder / f"{name}_2k.log_structured.csv") for name in names}
    zookeeper, hadoop, hdfs = logs.values()
    every = [*zookeeper, *hadoop, *hdfs]

    def at(level: str, rows: list[Row]) -> list[Row]:
        return [row for row in rows if row["Level"] == level]

    def saying(words: str, rows: list[Row]) -> int:
        return sum(words in row["Content"] for row in rows)

    return Cases(
        [folder / f"{name}_2k.log" for name in names],
        {
            "How many errors are there in all the logs?": len(at("ERROR", every)),
            "How many warnings did Zookeeper log?": len(at("WARN", zookeeper)),
            "How many entries are there at each level?": Counter(row["Level"] for row in every),
            "Which log file has the most errors?": commonest(name for name in names for _ in at("ERROR", logs[name])),
            "How many fatal entries are there?": len(at("FATAL", every)),
            "How many entries mention 'Connection broken'?": saying("Connection broken", every),
            "How many entries were logged on 29 July 2015?": sum(row["Date"] == "2015-07-29" for row in every),
            "On which day did Zookeeper log the most warnings?": commonest(r["Date"] for r in at("WARN", zookeeper)),
            "What percentage of the Hadoop log's entries are warnings?": 100 * len(at("WARN", hadoop)) / len(hadoop),
            "How many entries in the HDFS log are not INFO?": len(hdfs) - len(at("INFO", hdfs)),
            "How often did Hadoop fail to renew a lease?": saying("Failed to renew lease", hadoop),
            "On how many different days did Zookeeper write to its log?": len({row["Date"] for row in zookeeper}),
            "What is the most common log level?": commonest(row["Level"] for row in every),
            "How many warnings and errors were there in August 2015?": sum(
                row["Date"].startswith("2015-08") and row["Level"] in ("WARN", "ERROR") for row in every
            ),
            "How many times was a block's verification reported as succeeded?": saying("Verification succeeded", hdfs),
            "How many entries does each log have?": {name: len(rows) for name, rows in logs.items()},
        },
    )


def _shop(folder: Path) -> Cases:
    chance = random.Random(20)
    customers = [
        {
            "customer_id": 100 + number,
            "name": f"{first} {second}",
            "country": chance.choice(["Germany", "Germany", "France", "Spain", "Poland"]),
            "segment": chance.choice(["retail", "retail", "wholesale"]),
        }
        for number, (first, second) in enumerate(
            (first, second)
            for first in ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan")
            for second in ("Foods", "Tools", "Books", "Labs", "Works")
        )
    ]
    orders = [
        {
            "order_id": 50_000 + number,
            "customer_id": chance.choice(customers[:-3])["customer_id"],
            "order_date": (date(2025, 1, 1) + timedelta(chance.randrange(365))).isoformat(),
            "product": chance.choice(["desk", "chair", "chair", "lamp", "shelf", "monitor"]),
            "quantity": chance.randint(1, 12),
            "amount": round(chance.uniform(15, 900), 2),
            "status": chance.choices(["delivered", "shipped", "cancelled", "returned"], [70, 15, 10, 5])[0],
        }
        for number in range(3000)
    ]
    buyer = {customer["customer_id"]: customer for customer in customers}

    def having(**values: str) -> list[Row]:
        return [row for row in orders if values.items() <= {**row, **buyer[row["customer_id"]]}.items()]

    spent = totals(orders, lambda row: buyer[row["customer_id"]]["name"], "amount")
    return Cases(
        [write(folder / "orders.csv", orders), write(folder / "customers.csv", customers)],
        {
            "How many orders were cancelled?": len(having(status="cancelled")),
            "What is the total amount of all delivered orders?": sum(r["amount"] for r in having(status="delivered")),
            "What is the average order amount for lamps?": statistics.mean(r["amount"] for r in having(product="lamp")),
            "Which product was ordered most often?": commonest(row["product"] for row in orders),
            "How many orders were placed in March?": sum(row["order_date"][5:7] == "03" for row in orders),
            "How many customers are in each country?": Counter(row["country"] for row in customers),
            "What is the name of the customer who spent the most?": spent.most_common(1)[0][0],
            "How many orders came from customers in Spain?": len(having(country="Spain")),
            "How many desks were ordered in total?": sum(row["quantity"] for row in having(product="desk")),
            "What was the largest order amount?": max(row["amount"] for row in orders),
            "How many orders were for more than 500?": sum(row["amount"] > 500 for row in orders),
            "What percentage of orders were returned?": 100 * len(having(status="returned")) / len(orders),
            "How many customers have never ordered?": len(buyer.keys() - {row["customer_id"] for row in orders}),
            "How many orders did Cedar Labs place?": len(having(name="Cedar Labs")),
            "What is the total order amount for each customer segment?": totals(
                orders, lambda row: buyer[row["customer_id"]]["segment"], "amount"
            ),
            "How many chair orders were returned in the second half of 2025?": sum(
                row["order_date"] >= "2025-07" for row in having(product="chair", status="returned")
            ),
            "What is the median quantity in an order?": statistics.median(row["quantity"] for row in orders),
            "Which country's customers cancelled the most orders?": commonest(
                buyer[row["customer_id"]]["country"] for row in having(status="cancelled")
            ),
        },
    )


def _banking(path: Path) -> Cases:
    rows = read(path)
    refunds = [row for row in rows if "refund" in row["text"].lower()]
    return Cases(
        [path],
        {
            "How many support questions are there?": len(rows),
            "How many different categories are there?": len({row["category"] for row in rows}),
            "How many questions are in the category card_arrival?": sum(r["category"] == "card_arrival" for r in rows),
            "How many questions mention a refund?": len(refunds),
            "How many characters does the longest question have?": max(len(row["text"]) for row in rows),
            "Which category has the longest questions on average?": max(
                {row["category"] for row in rows},
                key=lambda name: statistics.mean(len(row["text"]) for row in rows if row["category"] == name),
            ),
        },
    )


def _examples(examples: Path, folder: Path) -> list[Cases]:
    tickets = read(examples / "tickets.csv")
    teams = {"email": "Ash", "chat": "Oak", "phone": "Ash"}
    desks = write(
        folder / "desks.csv", [{"channel": name, "team": team} for name, team in (teams | {"post": "Yew"}).items()]
    )
    hours = [int(row["hours_to_close"]) for row in tickets if row["priority"] == "high" and row["hours_to_close"]]
    api, payments = (
        [line for line in (examples / "logs" / name).read_text().splitlines() if line.startswith("2026")]
        for name in ("api.log", "payments.log")
    )
    errors = [line for line in api + payments if " ERROR " in line]
    return [
        Cases(
            [examples / "logs"],
            {
                "How many errors did the payments service log?": sum(" ERROR " in line for line in payments),
                "How many times did someone get their password wrong?": sum("wrong password" in line for line in api),
                "Count the errors in each file.": {
                    "api": sum(" ERROR " in line for line in api),
                    "payments": sum(" ERROR " in line for line in payments),
                },
                "How many errors came after 09:30?": sum(line[11:19] > "09:30:00" for line in errors),
                "What share of the api log is errors, in percent?": 100
                * sum(" ERROR " in line for line in api)
                / len(api),
                "In which hour were the most entries written?": commonest(int(line[11:13]) for line in api + payments),
                "How many warnings were logged on 12 March 2026?": sum(" WARN " in line for line in api + payments),
                "How often was a card declined?": sum("declined" in line for line in payments),
            },
        ),
        Cases(
            [examples / "tickets.csv", desks],
            {
                "How many tickets are still open?": sum(row["status"] == "open" for row in tickets),
                "How long does a high-priority ticket take to close on average?": statistics.mean(hours),
                "How many tickets were opened in February?": sum(row["opened"] < "2026-03" for row in tickets),
                "How many tickets talk about a parcel?": sum("parcel" in row["text"] for row in tickets),
                "How many tickets did team Ash get?": sum(teams[row["channel"]] == "Ash" for row in tickets),
                "Which team has the most open tickets?": commonest(
                    teams[row["channel"]] for row in tickets if row["status"] == "open"
                ),
                "How many channels have had no ticket?": 1,
                "How many hours did the email tickets take altogether?": sum(
                    int(row["hours_to_close"] or 0) for row in tickets if row["channel"] == "email"
                ),
            },
        ),
    ]
