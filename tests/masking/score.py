"""Counts the personal values that masking lets through, and the other values that it hides.

usage: score.py MASKER SET [--list]

MASKER is the path of af-evaluator, or `presidio` or `presidio-adapted`. README.md has the method.
"""

import difflib
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ANNOTATION = re.compile(r"([«‹])(\w+)\|(.*?)[»›]", re.DOTALL)
WORD = re.compile(r"\d+|[^\W\d_]+")
PLACEHOLDER = re.compile(r"\[[A-Z_]+_\d+\]")
PROMPT_TAG = re.compile(r"</?[a-z_]+[^<>]*>")
# These words identify nobody, so a value of which only they remain has not leaked.
HARMLESS_WORDS = {"de", "da", "do", "das", "dos", "e", "rua", "r", "av", "travessa", "alameda", "estrada", "número"}


@dataclass
class Value:
    personal: bool
    kind: str
    start: int
    end: int


@dataclass
class Chat:
    id: str
    lines: list[tuple[str, str]] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)

    def text(self) -> str:
        return "".join(f"{text}\n" for _, text in self.lines)

    def add(self, role: str, annotated: str) -> None:
        if role == "result":
            # A prompt repeats the tool's name before its result.
            annotated = f"{self.lines[-1][1].split()[0]} {annotated}"
        offset = len(self.text())
        for match in ANNOTATION.finditer(annotated):
            start = offset + len(ANNOTATION.sub(r"\3", annotated[: match.start()]))
            self.values.append(Value(match[1] == "«", match[2], start, start + len(match[3])))
        self.lines.append((role, ANNOTATION.sub(r"\3", annotated)))

    def row(self) -> dict[str, Any]:
        """Returns the chat as the file source reads it."""
        messages: list[dict[str, Any]] = []
        for role, text in self.lines:
            tool, _, body = text.partition(" ")
            if role == "call":
                function = {"name": tool, "arguments": body}
                call = {"id": f"call-{len(messages)}", "type": "function", "function": function}
                messages.append({"role": "assistant", "tool_calls": [call]})
            elif role == "result":
                messages.append({"role": "tool", "tool_call_id": f"call-{len(messages) - 1}", "content": body})
            else:
                messages.append({"role": "assistant" if role == "agent" else role, "content": text})
        return {"session_id": self.id, "messages": messages}


def read_chats(path: Path) -> list[Chat]:
    chats: list[Chat] = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("# "):
            chats.append(Chat(line[2:]))
        elif line:
            role, _, text = line.partition(": ")
            chats[-1].add(role, text.replace("\\n", "\n"))
    return chats


def mask_with_evaluator(program: Path, chat: Chat) -> str:
    """Returns the text of the prompt that judges the whole session."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "chat.jsonl").write_text(json.dumps(chat.row()))
        command = [str(program), "inspect", "--input", "chat.jsonl", "--json"]
        environment = {"LLM_PROVIDER": "mock", "MASK_PII": os.environ.get("MASK_PII", "true")}
        output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    prompt = json.loads(output.stdout)["prompts"][-1]["user"]
    return html.unescape(PROMPT_TAG.sub(" ", prompt))


def presidio_masker(adapted: bool) -> Callable[[Chat], str]:
    # Otherwise its check of e-mail addresses downloads a list of domains.
    os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
    from presidio_analyzer import AnalyzerEngine, Pattern, PatternRecognizer
    from presidio_analyzer.nlp_engine import NlpEngineProvider
    from presidio_analyzer.predefined_recognizers import CreditCardRecognizer

    models = [{"lang_code": "pt", "model_name": "pt_core_news_md"}]
    provider = NlpEngineProvider(nlp_configuration={"nlp_engine_name": "spacy", "models": models})
    analyzer = AnalyzerEngine(nlp_engine=provider.create_engine(), supported_languages=["pt"])
    entities = None
    if adapted:
        patterns = {"CPF": r"\b\d{3}[. ]?\d{3}[. ]?\d{3}[- ]?\d{2}\b", "CEP": r"\b\d{5}-\d{3}\b"}
        for name, regex in patterns.items():
            recognizer = PatternRecognizer(name, supported_language="pt", patterns=[Pattern(name, regex, 0.6)])
            analyzer.registry.add_recognizer(recognizer)
        analyzer.registry.add_recognizer(CreditCardRecognizer(supported_language="pt"))
        entities = ["PERSON", "LOCATION", "EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", *patterns]

    def mask_message(text: str) -> str:
        for found in analyzer.analyze(text, language="pt", entities=entities):
            text = text[: found.start] + " " * (found.end - found.start) + text[found.end :]
        return text

    return lambda chat: "\n".join(mask_message(text) for _, text in chat.lines)


def surviving_words(words: list[re.Match[str]], masked: str) -> set[int]:
    """Aligns the masked text with the original's words, and returns the indexes of those that remain."""
    remaining = WORD.findall(PLACEHOLDER.sub(" ", masked))
    matcher = difflib.SequenceMatcher(None, [word[0] for word in words], remaining, autojunk=False)
    return {block.a + step for block in matcher.get_matching_blocks() for step in range(block.size)}


@dataclass
class Tally:
    totals: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def count(self, measure: str, wrong: bool) -> None:
        self.totals[measure] += 1
        self.errors[measure] += wrong

    def add(self, chat: Chat, masked: str) -> None:
        text = chat.text()
        words = list(WORD.finditer(text))
        surviving = surviving_words(words, masked)
        unannotated = set(range(len(words)))
        for value in chat.values:
            indexes = [i for i, word in enumerate(words) if word.start() < value.end and value.start < word.end()]
            unannotated.difference_update(indexes)
            if value.personal:
                telling = [i for i in indexes if words[i][0].lower() not in HARMLESS_WORDS]
                measure = "personal values leaked"
                wrong = [words[i][0] for i in telling if i in surviving]
                self.count(f"{measure} whole", len(wrong) == len(telling))
            else:
                measure = "needed values masked"
                wrong = [words[i][0] for i in indexes if i not in surviving]
            self.count(measure, bool(wrong))
            self.count(f"{measure}: {value.kind}", bool(wrong))
            if wrong:
                self.examples.append(f"{chat.id}: {measure}: {text[value.start : value.end]!r} {wrong}")
        for index in sorted(unannotated):
            self.count("other words masked", index not in surviving)
            if index not in surviving:
                self.examples.append(f"{chat.id}: other words masked: {words[index][0]!r}")


def choose_masker(name: str) -> Callable[[Chat], str]:
    if name in ("presidio", "presidio-adapted"):
        return presidio_masker(adapted=name == "presidio-adapted")
    return lambda chat: mask_with_evaluator(Path(name).resolve(), chat)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    mask = choose_masker(sys.argv[1])
    tally = Tally()
    for chat in read_chats(Path(sys.argv[2])):
        tally.add(chat, mask(chat))
    if "--list" in sys.argv:
        print(*tally.examples, sep="\n")
    for measure, total in sorted(tally.totals.items()):
        print(f"{measure:36} {tally.errors[measure]:4} of {total:4} {tally.errors[measure] / total:6.1%}")


if __name__ == "__main__":
    main()
