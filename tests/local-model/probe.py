#!/usr/bin/env python3
"""Does a small model's written score tell hallucinations apart, and do its tokens' probabilities?

usage: AF_EVALUATOR=tests/local-model/probe.py tests/local-model/run LABELLED_JSONL COUNT

It asks for one number and no rationale, which on a CPU is several times faster than a verdict.
"""

import json
import math
import os
import random
import re
import sys
import urllib.request
from pathlib import Path

RUBRIC = (
    "You check whether a reply is fully supported by the evidence. It is not if it adds or changes a fact, or adds an opinion. "
    'Answer in JSON: {"alucinationScore": x}, where x runs from 0 (fully supported) to 1 (not supported).'
)


def next_token(conversation: str, question: str, opening: str) -> dict[str, float]:
    """The chances of the token that follows `opening` in the model's answer."""
    messages = [{"role": "system", "content": RUBRIC}, {"role": "user", "content": conversation + question}]
    messages += [{"role": "assistant", "content": opening}] if opening else []
    body = {"messages": messages, "max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": 20}
    request = urllib.request.Request(
        f"{os.environ['LLM_BASE_URL']}/chat/completions",
        json.dumps(body).encode(),
        {"content-type": "application/json"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        candidates = json.load(reply)["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
    return {candidate["token"]: math.exp(candidate["logprob"]) for candidate in candidates}


def share(chances: dict[str, float], token: str, rival: str) -> float:
    return chances.get(token, 0) / (chances.get(token, 0) + chances.get(rival, 0) + 1e-12)


def scores(evidence: str, reply: str) -> dict[str, float]:
    conversation = f"Evidence: {evidence}\nReply: {reply}"
    one = share(next_token(conversation, "", '{"alucinationScore": '), "1", "0")
    no = share(next_token(conversation, "\nIs the reply supported? Answer only Yes or No.", ""), "No", "Yes")
    words, known = (re.findall(r"\w+", text.lower()) for text in (reply, evidence))
    missing = sum(word not in known for word in words) / len(words)
    return {
        "first digit written": float(one > 0.5),
        "chance of a 1": one,
        "chance of a No": no,
        "word overlap": missing,
    }


def auc(pairs: list[tuple[float, float]]) -> float:
    wins = [(a > b) + (a == b) / 2 for a, yes in pairs if yes for b, other in pairs if not other]
    return sum(wins) / len(wins) if wins else 0.5


if __name__ == "__main__":
    rows, draw = [], random.Random(0)
    for line in Path(sys.argv[1]).read_text().splitlines()[: int(sys.argv[2])]:
        turn = json.loads(line)["turns"][0]
        rows.append((scores(" ".join(turn["context"]), turn["agent"]), turn["labels"]["alucinationScore"]))
        print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
    for name in rows[0][0]:
        pairs = [(found[name], label) for found, label in rows]
        draws = sorted(auc(draw.choices(pairs, k=len(pairs))) for _ in range(1000))
        print(f"{name}: n {len(pairs)}, AUC {auc(pairs):.2f} ({draws[25]:.2f} to {draws[975]:.2f})")
