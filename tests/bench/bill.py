"""Counts the tokens that judging the same conversations takes, with af-evaluator and with other tools."""

import json
import random
import sys
from pathlib import Path

from harness import Variables, counts, evaluator, folder, measure, show, stand_in

# A call must take some time, or no two would overlap and any order would find the cache.
JUDGE = "llm --cache --delay-ms 200"
JUDGE_WITH_QUOTA = "llm --cache --delay-ms 1000 --quota 100"
# Both of the other tools can read this reply.
PEER_REPLY = '{"score":8,"reason":"stand-in","label":"1","explanation":"stand-in"}'
# A cached token costs this share of the price, and a verdict is 70 tokens at four times the price.
CACHED_SHARE_OF_PRICE = 0.1
TOKENS_PER_VERDICT = 280
GENERATED_CHATS = 400
WORDS = ["order", "delivery", "refund", "address", "payment", "account", "item", "status", "courier", "invoice"]


def prose(generator: random.Random, words: int) -> str:
    return " ".join(generator.choices(WORDS, k=words)).capitalize() + "."


def generated_chat(generator: random.Random, policy: str) -> dict[str, object]:
    """Returns a support chat of 3 to 10 turns, of which half have a tool's result."""
    messages: list[dict[str, object]] = [{"role": "system", "content": policy}]
    for turn in range(generator.randint(3, 10)):
        messages.append({"role": "user", "content": prose(generator, 18)})
        if generator.random() < 0.5:
            call = {"id": f"c{turn}", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": prose(generator, 160)})
        messages.append({"role": "assistant", "content": prose(generator, 50)})
    return {"messages": messages}


def write_generated_chats(path: Path) -> None:
    generator = random.Random(1)
    policy = prose(generator, 800)
    path.write_text("\n".join(json.dumps(generated_chat(generator, policy)) for _ in range(GENERATED_CHATS)))


def show_bill(name: str, served: dict[str, int], verdicts: int, turns: int, more: str = "") -> None:
    """Shows the tokens for each answered turn, with no cache and with one."""
    uncached = served["tokens"] + verdicts * TOKENS_PER_VERDICT
    cached = uncached - served["cached_tokens"] * (1 - CACHED_SHARE_OF_PRICE)
    figures = f"{uncached / turns:.0f} with no cache, {cached / turns:.0f} with one"
    share = served["cached_tokens"] / served["tokens"]
    show(name, f"{figures}, {share:.0%} cached, {served['answered']} calls{more}")


def our_bill(name: str, judge: str, variables: Variables, chats: Path) -> int:
    """Returns the number of answered turns."""
    with stand_in(judge) as llm, folder() as where:
        ran = evaluator(f"run --input {chats}", llm | variables, where)
        served = counts(llm["LLM_BASE_URL"])
    summary = json.loads(ran.output)["summary"]
    turns = int(summary["scored_turns"])
    more = f", {served['answered'] / 100 / ran.seconds:.2f} of the quota" if judge == JUDGE_WITH_QUOTA else ""
    show_bill(name, served, turns + summary["scored_sessions"], turns, more)
    return turns


def peer_bill(name: str, prompts: Path, turns: int) -> None:
    script = Path(__file__).resolve().with_name("peer_evaluators.py")
    with stand_in(f"{JUDGE} --reply {PEER_REPLY}") as llm:
        ran = measure([sys.executable, str(script), name, str(prompts)], llm, prompts.parent)
        served = counts(llm["LLM_BASE_URL"])
    show_bill(name, served, int(ran.output.splitlines()[-1]), turns)


def bill(given_chats: Path | None) -> None:
    with folder() as where:
        chats = given_chats.resolve(strict=True) if given_chats else where / "generated.jsonl"
        if not given_chats:
            write_generated_chats(chats)
        turns = our_bill("turn mode", JUDGE, {}, chats)
        our_bill("turn mode, 100 a second", JUDGE_WITH_QUOTA, {}, chats)
        our_bill("turn mode, CONTEXT_TURN_LIMIT=1000", JUDGE, {"CONTEXT_TURN_LIMIT": "1000"}, chats)
        our_bill("session mode", JUDGE, {"JUDGE_MODE": "session"}, chats)

        inspected = evaluator(f"inspect --input {chats} --sessions 10000", {}, where)
        prompts = where / "prompts.json"
        prompts.write_text(json.dumps(json.loads(inspected.output)["prompts"]))
        for name in ["deepeval", "phoenix"]:
            peer_bill(name, prompts, turns)
