"""Sends finished prompts to the judge through another tool, with that tool's default settings.

usage: peers.py inspect|phoenix|bare PROMPTS_JSON
"""

import asyncio
import json
import os
import sys
from pathlib import Path

URL, KEY = os.environ["LLM_BASE_URL"], os.environ["LLM_API_KEY"]
Prompts = list[dict[str, str]]


def with_inspect(prompts: Prompts) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageSystem, ChatMessageUser

    os.environ.update(JUDGE_BASE_URL=URL, JUDGE_API_KEY=KEY)
    samples = [Sample([ChatMessageSystem(content=it["system"]), ChatMessageUser(content=it["user"])]) for it in prompts]
    eval(Task(dataset=samples), model="openai-api/judge/stand-in", display="none")


def with_phoenix(prompts: Prompts) -> None:
    import pandas
    from phoenix.evals import LLM, async_evaluate_dataframe, create_evaluator

    llm = LLM(provider="openai", model="stand-in", base_url=URL, api_key=KEY)

    async def verdict(system: str, user: str) -> float:
        return float(len(await llm.async_generate_text(f"{system}\n\n{user}")))

    evaluator = create_evaluator(name="verdict", kind="llm")(verdict)
    asyncio.run(async_evaluate_dataframe(pandas.DataFrame(prompts), [evaluator], hide_tqdm_bar=True))


def with_bare_client(prompts: Prompts) -> None:
    """The one peer that is tuned: it is told a concurrency that fits the quota."""
    from openai import AsyncOpenAI

    client, places = AsyncOpenAI(base_url=URL, api_key=KEY, max_retries=20), asyncio.Semaphore(110)

    async def ask(prompt: dict[str, str]) -> None:
        async with places:
            messages = [{"role": role, "content": prompt[role]} for role in ("system", "user")]
            reply = await client.chat.completions.create(model="stand-in", messages=messages)
            json.loads(reply.choices[0].message.content)

    async def ask_all() -> None:
        await asyncio.gather(*map(ask, prompts))

    asyncio.run(ask_all())


if __name__ == "__main__":
    peer = {"inspect": with_inspect, "phoenix": with_phoenix, "bare": with_bare_client}[sys.argv[1]]
    peer(json.loads(Path(sys.argv[2]).read_text()))
