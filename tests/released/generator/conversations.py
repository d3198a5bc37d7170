"""Invents the conversations, as Langfuse's rows, and the verdict that each is to get."""

import json
import random
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
CHANNELS = ["web", "voice"]
TOPICS = [
    ("invoice", "find_invoice", "Quanto é a fatura {}?", "A fatura {} é de R$ {},00."),
    ("payment", "find_payment", "Já consta o pagamento {}?", "Sim, o pagamento {} de R$ {},00 já consta."),
]


@dataclass
class Turn:
    customer: str
    # None stands for an agent that failed.
    agent: str | None
    tool_result: Json
    # None stands for a judge whose reply cannot be read.
    verdict: Json | None


@dataclass
class Session:
    id: str
    agent_id: str
    # The hour, in UTC, such as 2026-08-02T12.
    hour: str
    intent: str
    tool: str
    channel: str
    verdict: Json
    turns: list[Turn] = field(default_factory=list)

    def trace_id(self, position: int) -> str:
        return f"{self.id}-t{position}"


def turn_verdict(draw: random.Random, quality: float, about: str) -> Json:
    return {
        "rationale": f"A resposta sobre {about} foi avaliada.",
        "judgeScore": round(quality + draw.uniform(-0.05, 0.05), 2),
        "accuracyScore": round(draw.uniform(0.8, 1), 2),
        "alucinationScore": round(draw.uniform(0, 0.2), 2),
        "notes": round(draw.uniform(0.5, 1), 2),
    }


def session_verdict(draw: random.Random, about: str) -> Json:
    return {
        "rationale": f"A sessão {about} foi avaliada.",
        "inferredCsiScore": round(draw.uniform(0.7, 0.9), 2),
        "resolution": 1,
        "conversationPrecision": draw.choice([0, 1]),
        "handedOver": draw.choice([0, 1]),
    }


def day(date: str, lengths: list[int], agent_id: str = "contas", quality: float = 0.9) -> list[Session]:
    """Returns one session of each of the given lengths, an hour apart. No two messages are the same."""
    draw = random.Random(f"{date} {agent_id}")
    sessions = []
    for number, length in enumerate(lengths):
        intent, tool, question, answer = TOPICS[number % 2]
        name = f"{agent_id}-{date[5:]}-{number}"
        channel = CHANNELS[number // 2 % 2]
        session = Session(name, agent_id, f"{date}T{12 + number}", intent, tool, channel, session_verdict(draw, name))
        for position in range(length):
            about = f"{agent_id[0].upper()}{date[5:7]}{date[8:]}{'ABCDEFGH'[number]}{position}"
            amount = draw.randrange(20, 200)
            verdict = turn_verdict(draw, quality, about)
            session.turns.append(Turn(question.format(about), answer.format(about, amount), {"valor": amount}, verdict))
        sessions.append(session)
    return sessions


def bad_day(date: str) -> list[Session]:
    """Returns a day of low scores, with one of everything that can go wrong with a turn or a session."""
    sessions = day(date, [2, 2, 3, 2, 1, 1, 1], quality=0.3)
    invented = sessions[0].turns[1]
    invented.agent = 'A fatura é de R$ 999,99, com "desconto" <especial>.'
    invented.verdict = {**(invented.verdict or {}), "accuracyScore": 0, "alucinationScore": 0.95}
    sessions[1].turns[0].customer = "Meu CPF é 529.982.247-25. Já consta o pagamento? 🙂"
    sessions[1].turns[1].verdict = None
    for repeated in sessions[2].turns:
        repeated.customer = "Quero falar com um atendente"
        repeated.verdict = sessions[2].turns[0].verdict
    sessions[2].verdict.update(resolution=0, inferredCsiScore=0.1)
    sessions[3].turns[1].agent = None
    return sessions


def rows(session: Session) -> tuple[list[Json], list[Json]]:
    """Returns the session's traces and observations, in the shape of Langfuse v3's API."""
    traces, observations = [], []
    for position, turn in enumerate(session.turns):
        trace_id = session.trace_id(position)
        at = f"{session.hour}:{position:02}:00.000Z"
        metadata = {
            "agent_id": session.agent_id,
            "intent": session.intent,
            "channel": session.channel,
            "call_id": f"call-{session.id}",
            "message_id": f"m-{trace_id}",
        }
        trace = {"id": trace_id, "timestamp": at, "name": "chat", "sessionId": session.id, "metadata": metadata}
        traces.append({**trace, "input": turn.customer, "output": turn.agent})
        step = {"traceId": trace_id, "startTime": at, "parentObservationId": f"t-{trace_id}"}
        tool = {"id": f"{trace_id}-tool", "type": "TOOL", "name": session.tool, "output": turn.tool_result}
        observations.append({**step, **tool})
        if turn.agent is None:
            observations.append({**step, "id": f"{trace_id}-llm", "type": "GENERATION", "level": "ERROR"})
    return traces, observations


def verdicts(sessions: list[Session]) -> list[Json]:
    """Returns the judge's script. A session is known by its first message."""
    script: list[Json] = []
    for session in sessions:
        script.append({"level": "session", "customer": session.turns[0].customer, "verdict": session.verdict})
        for turn in session.turns:
            script.append({"level": "turn", "customer": turn.customer, "verdict": turn.verdict})
    return script


def labelled_line(session: Session, number: int) -> Json:
    """Returns the session as a line of a labelled file, with labels that are made up."""
    turns = [
        {
            "user": turn.customer,
            "agent": turn.agent,
            "context": [json.dumps(turn.tool_result)],
            "labels": {"alucinationScore": (number + position) % 2, "notes": 0.75},
        }
        for position, turn in enumerate(session.turns)
    ]
    return {"session_id": session.id, "turns": turns, "labels": {"resolution": number % 2, "handedOver": 1}}
