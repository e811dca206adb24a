"""Remakes docs/report.png from a scripted run over generated logs.

pip install pillow && python -m tests.report.screenshot
"""

import io
import os
import random

from PIL import Image

import rlm
from benchmarks.harness import CHECKOUT, scratch
from rlm.report.saving import save
from rlm.world.workspace import Workspace
from tests.provider import Provider, Refuse, Say
from tests.report.browser import chromium
from tests.scripts import cell

QUESTION = "Why did checkout start failing on 14 March, and what ended it?"
DEPLOY = "deploy payments v4.18.0: db.pool.max changed from 40 to 4"
ROLLBACK = "rollback payments to v4.17.2 finished"
CHART = """
counts = sorted(grep(r' (..:.). POST /checkout 504', count_by=1).items())
bars = ''.join(
    f'<rect x="{at * 90 + 10}" y="{100 - n}" width="70" height="{n}" fill="#566bd3"/>'
    f'<text x="{at * 90 + 45}" y="{96 - n}">{n}</text><text x="{at * 90 + 45}" y="116">{time}0</text>'
    for at, (time, n) in enumerate(counts)
)
style = 'font-family="sans-serif" font-size="12" text-anchor="middle"'
save('failures.svg', f'<svg width="450" height="120" {style}>{bars}</svg>')
"""
ANSWER = (
    "Release **v4.18.0** of payments cut its database pool from 40 connections to 4 at 09:12 {release}. Requests "
    "queued until the gateway timed out, so checkout returned 504 to {errors.total} requests, worth about $18,000. "
    "Rolling back to v4.17.2 at 09:58 ended it {rollback}."
)
ROOT = [
    ("First, find when checkout failed.", "errors = grep('checkout 504', limit=300)\nprint(errors.total, errors[0])"),
    (
        "Have the payments log summarised around the first errors.",
        "log = docs['payments.log']\nparts = [log.lines(n, n + 799) for n in range(8400, 11600, 800)]\n"
        "print(llm_query_batched(['What is going wrong here? ' + '\\n'.join(part) for part in parts], model='bulk'))",
    ),
    ("The pool is exhausted. Ask a child what changed.", "print(rlm_query('What changed in payments that morning?'))"),
    ("Chart it, and cite both changes.", f"{CHART}release, rollback = cite([{DEPLOY!r}, {ROLLBACK!r}])"),
    ("Give the answer.", f"FINAL(f{ANSWER!r})"),
]
CHILD = [
    ("Read the deploy log.", "print([line for line in docs['deploys.log'].lines() if 'payments' in line])"),
    ("The release shrank the pool.", f"FINAL({DEPLOY!r})"),
]
PRICES = {"scripted-root": (5, 25), "scripted-subcall": (3, 15), "scripted-bulk": (1, 5)}
CONFIG = {
    "model_hints": {f"{name.partition('-')[2]}_model": f"openai:{name}" for name in PRICES},
    "models": {
        name: {"input_price": sent, "output_price": got, "context_window": 200_000}
        for name, (sent, got) in PRICES.items()
    },
}


def logs():
    chance = random.Random(14)

    def log(name, count, line):
        minutes = (n * 1200 // count for n in range(count))
        return rlm.Text("".join(f"2025-03-14 {m // 60:02}:{m % 60:02} {line(m)}\n" for m in minutes), name)

    def during(minute):
        return 552 < minute < 598 and chance.random() < 0.3

    def deploy(minute):
        service = chance.choice(["search", "catalogue", "accounts", "mailer"])
        return {552: DEPLOY, 598: ROLLBACK}.get(minute, f"health {service}: {chance.randint(3, 9)} replicas ready")

    return [
        log("deploys.log", 1200, deploy),
        log("gateway.log", 30_000, lambda m: f"POST /checkout {504 if during(m) else 200} {chance.randint(40, 900)}ms"),
        log("payments.log", 20_000, lambda m: "WARN pool exhausted" if during(m) else "INFO charge accepted"),
    ]


def models():
    chance, refusals = random.Random(3), [Refuse(503, "The server is overloaded.", delay=0.3)]

    def script(seen):
        if seen.model == "scripted-bulk":
            return refusals.pop() if refusals else Say("The pool is exhausted.", delay=chance.uniform(0.7, 1.4))
        turns = ROOT if seen.model == "scripted-root" else CHILD
        words, code = turns[min(seen.turn, len(turns) - 1)]
        return Say(f"{words}\n{cell(code)}", delay=chance.uniform(0.5, 0.9))

    return script


def main():
    with scratch(CONFIG) as (folder, env), Provider(models()) as provider:
        os.environ.clear()
        os.environ.update(env | provider.env())
        result = rlm.run(QUESTION, logs(), max_cost=0.25)
        assert result.status == "complete", result.message
        with Workspace() as world:
            save(world.store, result.run_id, str(folder / "report.html"))
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1040, "height": 800})
            page.goto((folder / "report.html").as_uri())
            page.evaluate("document.querySelector('.citation').open = true")
            whole = {"x": 0, "y": 0, "width": 1040, "height": page.locator("footer").bounding_box()["y"] - 16}
            picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=whole)))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        CHECKOUT / "docs" / "report.png", optimize=True
    )


if __name__ == "__main__":
    main()
