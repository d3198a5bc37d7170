"""Has another tool's own evaluators answer the six built-in questions, and prints how many scores they gave.

Each evaluator gets one question's paragraph of the rubric, and the conversation as af-evaluator shows it.

usage: peer_evaluators.py deepeval|phoenix PROMPTS_JSON
"""

import asyncio
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

URL = os.environ["LLM_BASE_URL"]
KEY = os.environ["LLM_API_KEY"]
LEVELS = [
    ["judgeScore", "accuracyScore", "alucinationScore"],
    ["inferredCsiScore", "resolution", "conversationPrecision"],
]
# Phoenix makes 3 calls at a time by default. This is DeepEval's default, and makes the run shorter.
CONCURRENCY = 20


@dataclass
class Level:
    """The questions about turns or about sessions, by name, and the conversations that they are asked of."""

    questions: dict[str, str]
    conversations: list[str]


def read_level(names: list[str], prompts: list[dict[str, str]]) -> Level:
    own = [prompt for prompt in prompts if names[0] in prompt["system"]]
    paragraphs = own[0]["system"].split("\n\n")
    questions = {name: next(text for text in paragraphs if text.startswith(f"{name}:")) for name in names}
    return Level(questions, [prompt["user"] for prompt in own])


def with_deepeval(level: Level) -> int:
    from deepeval import evaluate
    from deepeval.evaluate import CacheConfig, DisplayConfig
    from deepeval.metrics import GEval
    from deepeval.models import LocalModel
    from deepeval.test_case import LLMTestCase, SingleTurnParams

    model = LocalModel(model="stand-in", base_url=URL, api_key=KEY)
    # Given the steps, G-Eval does not pay for a call that writes them.
    metrics = [
        GEval(name, [SingleTurnParams.INPUT], evaluation_steps=[question], model=model)
        for name, question in level.questions.items()
    ]
    cases = [LLMTestCase(input=conversation) for conversation in level.conversations]
    quiet = DisplayConfig(show_indicator=False, print_results=False)
    results = evaluate(cases, metrics, display_config=quiet, cache_config=CacheConfig(write_cache=False))
    return sum(data.score is not None for result in results.test_results for data in result.metrics_data)


def with_phoenix(level: Level) -> int:
    import pandas
    from phoenix.evals import LLM, async_evaluate_dataframe, create_classifier

    llm = LLM(provider="openai", model="stand-in", base_url=URL, api_key=KEY)
    labels = {label: float(label) for label in ["0", "0.25", "0.5", "0.75", "1"]}
    evaluators = [
        create_classifier(name, question + "\n\n{{conversation}}", llm, labels)
        for name, question in level.questions.items()
    ]
    table = pandas.DataFrame({"conversation": level.conversations})
    scored = asyncio.run(async_evaluate_dataframe(table, evaluators, CONCURRENCY, hide_tqdm_bar=True))
    return sum(int(scored[f"{name}_score"].notna().sum()) for name in level.questions)


def main() -> None:
    peer = {"deepeval": with_deepeval, "phoenix": with_phoenix}[sys.argv[1]]
    prompts = json.loads(Path(sys.argv[2]).read_text())
    scores = sum(peer(read_level(names, prompts)) for names in LEVELS)
    if scores != 3 * len(prompts):
        sys.exit(f"{scores} scores were given for {len(prompts)} conversations, which have three questions each")
    print(scores)


if __name__ == "__main__":
    main()
