"""Times masking, the assembly of turns, problems and `compare`, through the CLI and through the functions."""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import DAY, Variables, evaluator, folder, show, stand_in
from lambdas import night_in_functions

# The judge finds a fault in a fifth of the turns, each in other words.
JUDGE = "llm --fault-percent 20"
TURNS_IN_CHAT = 5
TURNS_IN_THREAD = 500
NAMES = ["Ana Ribeiro", "Bruno Teixeira", "Carla Nogueira", "Davi Fontes", "Elisa Prado", "Fábio Moura"]
SENTENCE = "a sua fatura do plano vence em breve e o valor inclui os serviços que você usou neste mês"

Row = dict[str, object]
# A turn is its messages: the customer's, a call to a tool, the tool's result, and the answer.
Turn = list[Row]
Layout = Callable[[str, list[Turn]], Iterator[Row]]


def generated_turn(generator: random.Random, number: int) -> Turn:
    """Returns a turn of about 1 KB, with about ten personal values in it."""

    def digits(count: int) -> str:
        return "".join(generator.choices("0123456789", k=count))

    def prose(words: int) -> str:
        return " ".join(generator.choices(SENTENCE.split(), k=words)).capitalize() + "."

    name = generator.choice(NAMES)
    document = f"{digits(3)}.{digits(3)}.{digits(3)}-{digits(2)}"
    phone = f"(11) 9{digits(4)}-{digits(4)}"
    customer = {"nome": name, "cpf": document, "email": f"cliente{digits(6)}@example.com", "telefone": phone}
    bills = [{"id": digits(8), "valor": f"{digits(3)}.90", "descricao": prose(8)} for _ in range(3)]
    function = {"name": "buscar_faturas", "arguments": json.dumps({"cpf": document})}
    return [
        {"role": "user", "content": f"Meu nome é {name}, CPF {document}. {prose(15)}"},
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": json.dumps({"cliente": customer, "faturas": bills})},
        {"role": "assistant", "content": f"{name}, vamos ligar para {phone}. {prose(50)}"},
    ]


def whole_chats(session_id: str, turns: list[Turn]) -> Iterator[Row]:
    yield {"session_id": session_id, "messages": [message for turn in turns for message in turn]}


def single_messages(session_id: str, turns: list[Turn]) -> Iterator[Row]:
    messages = [message for turn in turns for message in turn]
    for position, message in reversed(list(enumerate(messages))):
        yield {"session_id": session_id, "seq": position} | message


def repeated_histories(session_id: str, turns: list[Turn]) -> Iterator[Row]:
    for count in range(1, len(turns) + 1):
        yield from whole_chats(session_id, turns[:count])


def write_chats(path: Path, turns: int, turns_in_session: int, layout: Layout, seed: int = 1) -> None:
    generator = random.Random(seed)
    with path.open("w") as file:
        for session in range(turns // turns_in_session):
            chat = [generated_turn(generator, number) for number in range(turns_in_session)]
            file.writelines(json.dumps(row) + "\n" for row in layout(f"s{session}", chat))


def time_night(name: str, chats: Path, turns: int, variables: Variables) -> None:
    with folder() as where:
        ran = evaluator(f"run-agents --date {DAY} --input {chats}", variables, where)
    assert json.loads(ran.output)[0]["summary"]["scored_turns"] == turns
    with folder() as where:
        timings = night_in_functions(variables, where, {"source": "file", "input": str(chats)})
    figures = [f"CLI {ran.seconds:.2f} s, {ran.cpu_seconds:.2f} s of CPU, {ran.megabytes:.0f} MB"]
    for step in ["collect", "judge", "problems"]:
        figures.append(f"{step} {sum(timings[step].call_seconds):.2f} s, {timings[step].megabytes:.0f} MB")
    show(f"  {name}, {chats.stat().st_size / 1e6:.1f} MB", "; ".join(figures))


def time_comparison(turns: int, llm: Variables) -> None:
    with folder() as where:
        run_ids = []
        for seed in [1, 2]:
            write_chats(where / "chats.jsonl", turns, TURNS_IN_CHAT, whole_chats, seed)
            run_ids.append(json.loads(evaluator("run --input chats.jsonl", llm, where).output)["run_id"])
        first, second = run_ids
        for command in [f"compare {first} {second}", f"report {first}", f"report {first} --conversations"]:
            ran = evaluator(command, {}, where)
            name = " ".join(word for word in command.split() if word not in run_ids)
            show(f"  {name}", f"{ran.seconds:.2f} s, {ran.megabytes:.0f} MB")


def features() -> None:
    cases: list[tuple[str, int, Layout, Variables]] = [
        ("a chat to a row, not masked", TURNS_IN_CHAT, whole_chats, {"MASK_PII": "false"}),
        ("a chat to a row", TURNS_IN_CHAT, whole_chats, {}),
        ("a message to a row, last first", TURNS_IN_CHAT, single_messages, {}),
        ("each row repeats the chat", TURNS_IN_CHAT, repeated_histories, {}),
        (f"threads of {TURNS_IN_THREAD} turns", TURNS_IN_THREAD, whole_chats, {}),
    ]
    with stand_in(JUDGE) as llm, folder() as where:
        chats = where / "chats.jsonl"
        for turns in [500, 50_000]:
            show(f"{turns} turns", "")
            for name, turns_in_session, layout, variables in cases:
                write_chats(chats, turns, turns_in_session, layout)
                time_night(name, chats, turns, llm | variables)
            time_comparison(turns, llm)
