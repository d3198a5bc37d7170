"""The benchmark. `run` starts it.

usage: bench.py PROGRAMS_FOLDER [PART...] [--chats FILE]

The part `bill` judges the chats in FILE, or else generated ones.
"""

import argparse
import base64
import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from bill import bill
from features import features
from harness import DAY, PROGRAMS, Measured, Variables, counts, evaluator, fetch, folder, measure, night, show, stand_in
from lambdas import functions, night_in_functions
from limits import limits
from pace import pace

# About 2,379 calls.
SESSIONS = 400
QUOTA = "llm --delay-ms 1000 --quota 100"
# A peer's share of the quota is plain well before it has finished.
PEER_SECONDS = 45


def day(sessions: int, more: str = "") -> str:
    return f"langfuse --date {DAY} --sessions {sessions} {more}"


def show_share(name: str, ran: Measured, served: dict[str, int], ideal_seconds: float) -> float:
    refused = served["refused"] / (served["refused"] + served["answered"])
    figures = f"{ideal_seconds / ran.seconds:.2f} of the quota, {served['answered']} calls in {ran.seconds:.1f} s"
    show(name, f"{figures}, {refused:.1%} refused, {ran.megabytes:.0f} MB")
    return ideal_seconds / ran.seconds


def against_quota(name: str, sessions: int, judge: str, copies: int) -> None:
    with stand_in(day(sessions)) as source, stand_in(judge) as llm, ThreadPoolExecutor(copies) as pool:
        ran = max(pool.map(night, [source | llm] * copies), key=lambda ran: ran.seconds)
        served = counts(llm["LLM_BASE_URL"])
        ideal = served["tokens"] / 70_000 if "--tokens" in judge else served["answered"] / 100
        show_share(name, ran, served, 2 * ideal - 15 if "--halve" in judge else ideal)


def quota() -> None:
    """These mostly wait, so they run side by side."""
    cases = [
        ("100 a second, five times longer", SESSIONS * 5, QUOTA, 1),
        ("100 a second", SESSIONS, QUOTA, 1),
        ("70,000 tokens a second", SESSIONS * 2, "llm --delay-ms 1000 --tokens 70000", 1),
        ("halving after 15 s", SESSIONS * 2, f"{QUOTA} --halve-after-secs 15", 1),
        ("100 slots and a queue", SESSIONS * 2, "llm --delay-ms 1000 --slots 100", 1),
        ("four processes on one quota", SESSIONS // 2, QUOTA, 4),
    ]
    with ThreadPoolExecutor(3) as pool:
        for case in [pool.submit(partial(against_quota, *case)) for case in cases]:
            case.result()


def session_mode() -> None:
    with stand_in(day(SESSIONS)) as source, stand_in("llm") as instant, stand_in(QUOTA) as llm:
        by_turn = json.loads(night(source | instant).output)[0]["usage"]
        ran = night(source | llm | {"JUDGE_MODE": "session"})
        fewer = by_turn["prompt_tokens"] / json.loads(ran.output)[0]["usage"]["prompt_tokens"]
        sooner = by_turn["calls"] / 100 / ran.seconds
        show(
            "JUDGE_MODE=session",
            f"{ran.seconds:.1f} s, {sooner:.1f} times sooner, {fewer:.1f} times fewer prompt tokens",
        )


def peers() -> None:
    with stand_in(day(SESSIONS)) as source, folder() as where:
        prompts = json.loads(evaluator(f"inspect --date {DAY} --sessions {SESSIONS}", source, where).output)["prompts"]
        (where / "prompts.json").write_text(json.dumps(prompts))

        def compare(name: str, judge: str) -> float:
            with stand_in(judge) as llm:
                script = [sys.executable, str(Path(__file__).resolve().with_name("peers.py")), name, "prompts.json"]
                ran = night(source | llm) if name == "af-evaluator" else measure(script, llm, where, PEER_SECONDS)
                served = counts(llm["LLM_BASE_URL"])
            if judge == QUOTA:
                return show_share(name, ran, served, served["answered"] / 100)
            each = ran.cpu_seconds * 1000 / served["answered"]
            show(f"{name}, instant judge", f"{each:.2f} ms of CPU a verdict, {ran.megabytes:.0f} MB")
            return 1 / each

        for judge, what in [(QUOTA, "verdicts for the quota"), ("llm", "verdicts for the CPU")]:
            scores = {name: compare(name, judge) for name in ["af-evaluator", "inspect", "phoenix", "bare"]}
            ours = scores.pop("af-evaluator")
            show(what, ", ".join(f"{ours / score:.1f} times {name}'s" for name, score in scores.items()))


def langfuse_load() -> None:
    with stand_in(day(200, "--shape verbose")) as source, stand_in("llm") as llm:
        host, keys = source["LANGFUSE_HOST"], f"{source['LANGFUSE_PUBLIC_KEY']}:{source['LANGFUSE_SECRET_KEY']}"
        signed = {"authorization": f"Basic {base64.b64encode(keys.encode()).decode()}"}
        for route in ["traces", "observations"]:
            page = 1
            while len(json.loads(fetch(f"{host}/api/public/{route}?limit=100&page={page}", signed))["data"]) == 100:
                page += 1
        walk = counts(host)
        for percentage in [1, 0.1]:
            night(source | llm, percentage)
            ours = counts(host)
            fewer = ", ".join(f"{walk[key] / ours[key]:.1f} times fewer {key} ({ours[key]})" for key in ours)
            show(f"verbose traces, {percentage:.0%} sample", fewer)


def ten_agents() -> None:
    """Counts every request to one project, for one of its ten agents and for all of them."""

    def requests(source: Variables, llm: Variables, agents: int, percentage: float) -> list[int]:
        names = [f"agent{number}" for number in range(agents)]
        entries = [{"agentId": name, "langfuse_agent_aliases": [name], "percentage": percentage} for name in names]
        variables = source | llm | {"AGENTS_CONFIG_PATH": "agents.yaml"}
        found = []
        for is_cli in [True, False]:
            with folder() as where:
                (where / "agents.yaml").write_text(json.dumps({"agents": entries}))
                if is_cli:
                    evaluator(f"run-agents --date {DAY}", variables, where)
                else:
                    night_in_functions(variables, where, {})
            found.append(counts(source["LANGFUSE_HOST"])["requests"])
        return found

    agents = " ".join(f"--agent agent{number}" for number in range(10))
    for version in [3, 4]:
        with stand_in(day(400, f"--version {version} {agents}")) as source, stand_in("llm") as llm:
            for percentage in [0.1, 1]:
                pairs = zip(requests(source, llm, 1, percentage), requests(source, llm, 10, percentage), strict=True)
                cli, lambdas = (f"{one} and {ten}, {ten / one:.1f} times" for one, ten in pairs)
                show(f"one agent and ten, v{version}, {percentage:.0%} sample", f"CLI {cli}; functions {lambdas}")


def at_scale(turns: int, version: int) -> None:
    with stand_in(day(turns // 5, f"--version {version}")) as source, stand_in("llm") as llm, folder() as where:
        ran = evaluator(f"run-agents --date {DAY}", source | llm, where)
        report = json.loads(ran.output)[0]
        each = ran.cpu_seconds * 1000 / report["usage"]["calls"]
        figures = f"{ran.seconds:.1f} s, {each:.2f} ms of CPU a verdict, {ran.megabytes:.0f} MB"
        show(f"{report['total_items']} turns on v{version}", figures)
        if turns > 100_000 and version == 3:
            large_ledger(where, report["run_id"])


def large_ledger(where: Path, run_id: str, nights: int = 365) -> None:
    ledger = sqlite3.connect(where / ".af-evaluator/ledger.sqlite")
    events = "SELECT STAGE, julianday(MAX(CREATED_AT)) * 86400 FROM AGENTFW_EVALUATION_PROGRESS_EVENT GROUP BY STAGE"
    at = dict(ledger.execute(events))
    steps = [
        ("sample", "COLLECTED", "SAMPLED"),
        ("aggregate", "ITEM_COMPLETED", "COMPLETED"),
        ("export", "COMPLETED", "EXPORTED"),
    ]
    show("  steps", ", ".join(f"{name} {at[end] - at[start]:.1f} s" for name, start, end in steps))
    shutil.rmtree(where / "output")
    for back in range(1, nights + 1):
        earlier = date.fromisoformat(DAY) - timedelta(back)
        rehearsal = {"LLM_PROVIDER": "mock", "AGENTS_CONFIG_PATH": "year.yaml"}
        (where / "year.yaml").write_text("agents: [{agentId: year}]")
        evaluator(f"run-agents --source mock --date {earlier}", rehearsal, where)
    for command in ["runs", f"progress {run_id}", f"report {run_id}"]:
        show(f"  {command.split()[0]}", f"{evaluator(command, {}, where).seconds * 1000:.0f} ms")

    serve = [str(PROGRAMS / "af-evaluator"), "monitor", "--json", "--port", "0"]
    with subprocess.Popen(serve, cwd=where, env={}, stdout=subprocess.PIPE, text=True) as monitor:
        assert monitor.stdout
        try:
            address = json.loads("".join(monitor.stdout.readline() for _ in range(3)))["url"].removesuffix("/ui")
            for name, page in pages(ledger, run_id).items():
                show(f"  {name}", f"{statistics.median(time_of(address + page) for _ in range(5)):.0f} ms")
        finally:
            monitor.kill()


def pages(ledger: sqlite3.Connection, run_id: str) -> dict[str, str]:
    """The monitor's addresses by name, for the large run and for the agent that has a year of runs."""
    last_item = "SELECT ITEM_ID, TRACE_ID FROM AGENTFW_EVALUATION_ITEM WHERE RUN_ID = ? ORDER BY ITEM_ID DESC"
    item_id, trace_id = ledger.execute(last_item, [run_id]).fetchone()
    # The stand-in judge finds no fault, so only the year's runs have problems.
    problems = "SELECT RUN_ID, PROBLEM_ID FROM AGENTFW_EVALUATION_PROBLEM ORDER BY RUN_ID DESC, RANK_NUMBER"
    night_id, problem_id = ledger.execute(problems).fetchone()
    run = f"/ui/runs/{run_id}"
    year = "/ui/agents/year?days=365"
    return {
        "overview": "/ui",
        "gauges": "/metrics",
        "list of runs": "/ui/runs",
        "trends of a year": year,
        "trends of a year, by intent": f"{year}&by=intent",
        "trends of a year, of one intent": f"{year}&by=intent&value=fatura",
        "run": run,
        "run with problems": f"/ui/runs/{night_id}",
        "problem over a year": f"/ui/runs/{night_id}/problems/{problem_id}?days=365",
        "results": f"{run}/results",
        "results, page 100 by a metric": f"{run}/results?sort=alucinationScore&page=100",
        "results of an absent intent": f"{run}/results?intent=absent",
        "results of an absent release": f"{run}/results?release=absent",
        "results without scores": f"{run}/results?unscored=true",
        "conversation": f"{run}/sessions/{item_id}",
        "search, and its conversation": f"/ui/search?q={trace_id}",
        "search for an id of every night": "/ui/search?q=session-01",
        "search for an absent id": "/ui/search?q=absent",
        "compare two nights": "/ui/compare?agent_id=year",
        "compare large runs": f"/ui/compare?a={run_id}&b={run_id}",
        "compare two intents over a year": "/ui/compare?agent_id=year&by=intent&days=365",
    }


def time_of(address: str) -> float:
    began = time.monotonic()
    fetch(address)
    return (time.monotonic() - began) * 1000


def scale() -> None:
    for turns in [20_000, 100_000]:
        for version in [3, 4]:
            at_scale(turns, version)


def million_v3() -> None:
    at_scale(1_000_000, 3)


def million_v4() -> None:
    at_scale(1_000_000, 4)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("programs")
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--chats", type=Path)
    arguments = parser.parse_intermixed_args()
    parts: dict[str, Callable[[], None]] = {"bill": partial(bill, arguments.chats)}
    of_speed = [functions, features, limits, scale, million_v3, million_v4]
    for part in [quota, pace, session_mode, peers, langfuse_load, ten_agents, *of_speed]:
        parts[part.__name__] = part
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}. The parts are {', '.join(parts)}")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
