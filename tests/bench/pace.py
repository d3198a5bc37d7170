"""Compares af-evaluator with a hand-tuned client, on judges whose best pace no quota states."""

import json
import time
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from harness import DAY, Variables, counts, evaluator, fetch, folder, night, show, stand_in

# Answers of 5 to 60 s, and the default timeout of 120 s, with time running ten times faster.
SLOW = "--delay-ms 500 --max-delay-ms 6000"
SLOW_TIMEOUT_SECONDS = 12
# This is the default of LLM_MAX_CONCURRENCY, and so the best concurrency for a judge with no limit.
MAX_CONCURRENCY = 512
Prompt = dict[str, str]


@dataclass
class Case:
    name: str
    judge: str
    sessions: int
    best_concurrency: int = MAX_CONCURRENCY
    timeout_seconds: int = 120


CASES = [
    Case("5 to 60 s, log-normal", f"{SLOW} --spread log-normal", 2000, timeout_seconds=SLOW_TIMEOUT_SECONDS),
    Case("5 to 60 s, uniform", f"{SLOW} --spread uniform", 2000, timeout_seconds=SLOW_TIMEOUT_SECONDS),
    Case("10% refused at random", "--delay-ms 1000 --throttle-share 0.1", 2000),
    Case("the same, and 100 a second", "--delay-ms 1000 --throttle-share 0.1 --quota 100", 400, best_concurrency=120),
    Case("16 slots and a queue", "--delay-ms 200 --slots 16", 400, best_concurrency=20),
]


def ask(llm: Variables, prompt: Prompt) -> None:
    """Repeats a call until it is answered, and waits in between for as long as the judge asks."""
    messages = [{"role": role, "content": prompt[role]} for role in ("system", "user")]
    body = json.dumps({"model": llm["LLM_MODEL"], "messages": messages}).encode()
    headers = {"authorization": f"Bearer {llm['LLM_API_KEY']}", "content-type": "application/json"}
    while True:
        try:
            fetch(f"{llm['LLM_BASE_URL']}/chat/completions", headers, body)
            return
        except urllib.error.HTTPError as refusal:
            if refusal.code != 429:
                raise
            time.sleep(int(refusal.headers["retry-after-ms"]) / 1000)


def hand_tuned_seconds(case: Case, source: Variables) -> float:
    """Times a client that is given the finished prompts and the best concurrency."""
    with folder() as where:
        inspected = evaluator(f"inspect --date {DAY} --sessions {case.sessions}", source, where)
    prompts = json.loads(inspected.output)["prompts"]
    with stand_in(f"llm {case.judge}") as llm, ThreadPoolExecutor(case.best_concurrency) as pool:
        began = time.monotonic()
        list(pool.map(partial(ask, llm), prompts))
        return time.monotonic() - began


def compare(case: Case) -> None:
    with stand_in(f"langfuse --date {DAY} --sessions {case.sessions}") as source:
        tuned_seconds = hand_tuned_seconds(case, source)
        with stand_in(f"llm {case.judge}") as llm:
            ran = night(source | llm | {"LLM_TIMEOUT_SECONDS": str(case.timeout_seconds)})
            served = counts(llm["LLM_BASE_URL"])
            peak = json.loads(fetch(f"{llm['LLM_BASE_URL']}/peak"))
    refused = served["refused"] / (served["refused"] + served["answered"])
    figures = f"{tuned_seconds / ran.seconds:.2f} of hand-tuned, {served['answered']} calls in {ran.seconds:.1f} s"
    show(case.name, f"{figures}, {refused:.1%} refused, at most {peak} in flight")


def pace() -> None:
    for case in CASES:
        compare(case)
