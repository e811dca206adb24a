"""The counting questions that nothing is tuned on. Model-written, with the answers worked out in plain Python."""

import random
import statistics
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

from benchmarks.counting_cases import Cases, Row, commonest, read, totals, write


def held_out(data: Path, folder: Path) -> list[Cases]:
    return [_logs(data / "loghub"), _rides(folder), _queries(data / "banking77/train.csv")]


def _logs(folder: Path) -> Cases:
    names = ("BGL", "Spark", "Hadoop")
    logs = {name: read(folder / f"{name}_2k.log_structured.csv") for name in names}
    bgl, spark, hadoop = logs.values()
    every = [*bgl, *spark, *hadoop]
    fatal = [row for row in bgl if row["Level"] == "FATAL"]

    def at(level: str, rows: list[Row]) -> int:
        return sum(row["Level"] == level for row in rows)

    def saying(words: str, rows: list[Row]) -> int:
        return sum(words in row["Content"] for row in rows)

    return Cases(
        [folder / f"{name}_2k.log" for name in names],
        {
            "What is the total number of log entries?": len(every),
            "How many fatal entries does the BGL log have?": len(fatal),
            "Count Hadoop's entries by level.": Counter(row["Level"] for row in hadoop),
            "Which of the logs has the most INFO entries?": "Spark",
            "How many entries are marked severe?": at("SEVERE", every),
            "How many lines contain 'data TLB error interrupt'?": saying("data TLB error interrupt", every),
            "How many entries date from 2005?": sum(row["Date"].startswith("2005") for row in bgl),
            "On what date did BGL have the most fatal entries?": commonest(r["Date"].replace(".", "-") for r in fatal),
            "What percent of BGL's entries are fatal?": 100 * len(fatal) / len(bgl),
            "How many of Hadoop's entries have a level other than WARN?": len(hadoop) - at("WARN", hadoop),
            "How many tasks did Spark finish?": saying("Finished task", spark),
            "How many different levels occur in the BGL log?": len({row["Level"] for row in bgl}),
            "Which level is the rarest in the Hadoop log?": "FATAL",
            "How many fatal entries were logged in June 2005?": sum(r["Date"].startswith("2005.06") for r in fatal),
            "How often was an instruction cache parity error corrected?": saying("cache parity error corrected", bgl),
            "How many errors did Hadoop log?": at("ERROR", hadoop),
        },
    )


def _rides(folder: Path) -> Cases:
    chance = random.Random(31)
    stations = [
        {
            "station_id": 10 + number,
            "station": f"{first} {second}",
            "district": chance.choice(["Harbour", "Harbour", "Old Town", "University", "Airport"]),
            "docks": chance.randint(8, 40),
        }
        for number, (first, second) in enumerate(
            (first, second)
            for first in ("Mill", "Castle", "Bridge", "Market", "Church", "Garden")
            for second in ("Street", "Square", "Lane", "Road", "Gate")
        )
    ]
    rides = [
        {
            "ride_id": 700_000 + number,
            "station_id": chance.choice(stations[4:])["station_id"],
            "ride_date": (date(2024, 1, 1) + timedelta(chance.randrange(366))).isoformat(),
            "bike": chance.choice(["classic", "classic", "electric", "cargo"]),
            "plan": chance.choices(["annual", "monthly", "day pass"], [55, 25, 20])[0],
            "minutes": chance.randint(3, 95),
            "fare": round(chance.uniform(0.5, 24), 2),
        }
        for number in range(4000)
    ]
    place = {station["station_id"]: station for station in stations}
    joined = [ride | place[ride["station_id"]] for ride in rides]

    def having(**values: str) -> list[Row]:
        return [row for row in joined if values.items() <= row.items()]

    return Cases(
        [write(folder / "rides.csv", rides), write(folder / "stations.csv", stations)],
        {
            "How many rides were on electric bikes?": len(having(bike="electric")),
            "How much did day pass riders pay in fares altogether?": sum(r["fare"] for r in having(plan="day pass")),
            "How long is a cargo bike ride on average?": statistics.mean(r["minutes"] for r in having(bike="cargo")),
            "Which plan is used for the most rides?": commonest(row["plan"] for row in rides),
            "How many rides took place in October?": sum(row["ride_date"][5:7] == "10" for row in rides),
            "How many stations does each district have?": Counter(row["district"] for row in stations),
            "What is the name of the station that earned the most in fares?": totals(
                joined, lambda row: row["station"], "fare"
            ).most_common(1)[0][0],
            "How many rides started in the University district?": len(having(district="University")),
            "How many docks are there in the Harbour district?": sum(
                row["docks"] for row in stations if row["district"] == "Harbour"
            ),
            "What was the highest fare?": max(row["fare"] for row in rides),
            "How many rides lasted longer than an hour?": sum(row["minutes"] > 60 for row in rides),
            "What percentage of rides were on a monthly plan?": 100 * len(having(plan="monthly")) / len(rides),
            "How many stations had no rides at all?": len(place.keys() - {row["station_id"] for row in rides}),
            "How many rides started at Market Square?": len(having(station="Market Square")),
            "What are the total fares for each district?": totals(joined, lambda row: row["district"], "fare"),
            "How many electric rides did annual members take in the first quarter of 2024?": sum(
                row["ride_date"] < "2024-04" for row in having(bike="electric", plan="annual")
            ),
            "What is the median fare?": statistics.median(row["fare"] for row in rides),
            "Which district had the most cargo bike rides?": commonest(row["district"] for row in having(bike="cargo")),
        },
    )


def _queries(path: Path) -> Cases:
    rows = read(path)
    sizes = Counter(row["category"] for row in rows)
    return Cases(
        [path],
        {
            "How many examples does the training file hold?": len(rows),
            "Which category has the fewest examples?": sizes.most_common()[-1][0],
            "How many examples are labelled exchange_rate?": sizes["exchange_rate"],
            "How many texts contain the word 'stolen'?": sum("stolen" in row["text"].lower() for row in rows),
            "What is the average length of a text, in characters?": statistics.mean(len(r["text"]) for r in rows),
            "How many categories have more than 150 examples?": sum(size > 150 for size in sizes.values()),
        },
    )
