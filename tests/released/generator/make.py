"""Writes the fixture with a release's programs, replacing what is there.

usage: make.py FOLDER_WITH_AF_EVALUATOR_AND_STAND_IN
"""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import answers
import conversations
from conversations import Session
from deployment import LEDGER, Deployment, wait_until, write_lines
from servers import Forbidden, Judge, Proxy

HERE = Path(__file__).resolve().parent
FIXTURE = HERE.parent
PURGED, BAD = "2026-07-01", "2026-08-05"
FIRST, SUPERSEDED, FORCED = "2026-08-02", "2026-08-03", "2026-08-04"
UNDELIVERED, KILLED, INDEXED, INDEXING = "2026-08-06", "2026-08-07", "2026-08-08", "2026-08-09"

# The addresses are left to the environment, so that the files aim at no port.
ENV = """\
# The evaluator's settings.
APP_ENV=local
EVALUATOR_TIMEZONE=America/Sao_Paulo
EVALUATOR_BATCH_SIZE=4
PROJECT_PUBLIC_KEY=pk-lf-stand-in
PROJECT_SECRET_KEY='sk-lf-stand-in'
LANGFUSE_PUBLIC_KEY=${PROJECT_PUBLIC_KEY}
LANGFUSE_SECRET_KEY=${PROJECT_SECRET_KEY}
LLM_PROVIDER=openai_compatible
LLM_API_KEY="sk-llm-stand-in"
JUDGE_MODEL=stand-in  # The profile names it.
LLM_INPUT_PRICE=2.50
LLM_CACHED_INPUT_PRICE=1.25
"""
AGENTS = """\
agents:
  - agentId: billing
    daysBack: 1
    percentage: {}
    langfuse_agent_aliases: [contas]
    gcs_prefix: contas
  - agent_id: sales
    percentage: 50%
    aliases:
      - vendas
    trace_profile: generic
    allow_empty: true
"""
FILES = {
    ".env": ENV,
    "configs/judge/agents.yaml": AGENTS.format("1.0"),
    "configs/judge/storage.yaml": "storage:\n  buckets:\n    prd: raw-prd\n",
    "configs/judge/metrics.yaml": """\
metrics:
  - name: notes
    rubric: 1.0 The agent noted the customer's request. 0.0 It did not.
  - name: handedOver
    level: session
    scale: flag
    higher_is_worse: true
    rubric: 1 A person had to take over. 0 Nobody did.
""",
    "configs/llm_profiles/llm_profiles.yaml": """\
profiles:
  judge:
    model: ${JUDGE_MODEL}
    temperature: 0
    max_tokens: 800
    output_price: 10
""",
    "configs/langfuse/langfuse_credentials.yaml": """\
langfuse:
  agents:
    - agentId: billing
      hostEnv: LANGFUSE_HOST
      publicKeyEnv: PROJECT_PUBLIC_KEY
      secretKeyEnv: PROJECT_SECRET_KEY
    - agentId: sales
      host: ${LANGFUSE_HOST}
      publicKey: pk-lf-stand-in
      secretKey: sk-lf-stand-in
""",
    "configs/identity.yaml": """\
identity:
  version: 2
  keys:
    interaction_key:
      sources: [metadata.call_id, message_id]
    session_key:
      sources: [session_id]
    customer_key:
      required: true
      sources: [msisdn]
""",
    "configs/trace_profiles.yaml": "generic:\n  intent: [intent, topic]\n",
}


def night_of(day: str, clock: str = "05:00:00") -> str:
    return f"{date.fromisoformat(day) + timedelta(days=1)} {clock}"


def night(day: str, more: str = "") -> str:
    return f"run-agents --agent-id billing --date {day} --no-show-progress {more}"


def run_of(deployment: Deployment, day: str) -> str:
    found = deployment.column(f"SELECT RUN_ID FROM @DAY WHERE AGENT_ID = 'billing' AND RUN_DAY = '{day}'")
    return str(found[0]) if found else ""


def write_history(deployment: Deployment, judge: Judge) -> None:
    deployment.run(night(PURGED), "2026-08-01 14:00:00")
    deployment.run("purge --older-than 30", "2026-08-01 15:00:00")
    with deployment.connect() as ledger:
        ledger.executescript((HERE / "python-runs.sql").read_text())

    deployment.run(night(FIRST, "--limit 1"), night_of(FIRST, "04:00:00"))
    deployment.run(night(FIRST), night_of(FIRST))

    judge.out_of_credit = True
    deployment.write("configs/judge/agents.yaml", AGENTS.format("0.2"))
    deployment.run(night(SUPERSEDED), night_of(SUPERSEDED), status=1)
    judge.out_of_credit = False
    deployment.write("configs/judge/agents.yaml", AGENTS.format("1.0"))
    deployment.run(night(SUPERSEDED), night_of(SUPERSEDED, "12:00:00"))

    deployment.run(night(FORCED), night_of(FORCED))
    for line in judge.script:
        if "C0804A0" in line["customer"] and line["level"] == "turn":
            line["verdict"]["judgeScore"] = 1
    deployment.run(night(FORCED, "--force"), night_of(FORCED, "13:00:00"))

    deployment.run(night(BAD), night_of(BAD))
    deployment.run(f"run-agents --agent-id sales --date {BAD}", night_of(BAD, "05:01:00"))
    deployment.run(f"run {FIRST}T09:00 {FIRST}T10:30", night_of(BAD, "14:00:00"))
    deployment.run(f"label {run_of(deployment, BAD)} --separator ; --output labels.csv")
    answers.fill_in(deployment.folder / "labels.csv")


def fail_to_deliver(deployment: Deployment) -> None:
    """The night is judged, and then its bucket refuses it."""
    bucket = {
        "EXPORT_URL": "s3://raw",
        "AWS_ENDPOINT_URL": Forbidden().url,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
    }
    assert deployment.start(night(UNDELIVERED), night_of(UNDELIVERED), **bucket).wait() == 1


def kill_while_judging(deployment: Deployment, judge: Judge, langfuse: Proxy) -> None:
    """Of three batches, the first is judged, the second in part, and the third is not fetched."""
    langfuse.hold(lambda request: "contas-08-07-4-t" in request)
    judge.hold(lambda request: "C0807D" in request or "C0807C1" in request)
    process = deployment.start(night(KILLED), night_of(KILLED))
    wait_until(lambda: langfuse.held.is_set() and judge.held.is_set())
    # Verdicts are recorded within a second.
    time.sleep(5)
    process.kill()
    process.wait()
    judge.hold(lambda _: False)
    langfuse.hold(lambda _: False)


def kill_after_indexing(deployment: Deployment) -> None:
    """The ledger is locked while the day is read, so the run gets no further than its index."""
    with deployment.connect() as ledger:
        process = deployment.start(night(INDEXED), night_of(INDEXED))
        collecting = "SELECT 1 FROM @PROGRESS_EVENT WHERE STAGE = 'COLLECTING' AND RUN_ID LIKE '20260808%'"
        wait_until(lambda: deployment.column(collecting))
        ledger.execute("BEGIN IMMEDIATE")
        wait_until((deployment.folder / f".af-evaluator/work/runs/{run_of(deployment, INDEXED)}/index.jsonl").exists)
        process.kill()
        process.wait()


def interrupt_while_indexing(deployment: Deployment, langfuse: Proxy) -> None:
    """The stand-in serves a few traces a page, and the request for the second page is held."""
    langfuse.hold(lambda request: "/traces?" in request and f"toTimestamp={INDEXING}" in request)
    process = deployment.start(night(INDEXING), night_of(INDEXING))
    wait_until(langfuse.held.is_set)
    process.terminate()
    assert process.wait() == 1
    langfuse.hold(lambda _: False)


def write_traces(folder: Path, sessions: list[Session]) -> None:
    rows = [conversations.rows(session) for session in sessions]
    write_lines(folder / "traces.jsonl", [row for traces, _ in rows for row in traces])
    write_lines(folder / "observations.jsonl", [row for _, observations in rows for row in observations])


def save(deployment: Deployment) -> None:
    """Copies the deployment, with its ledger as one compressed file."""
    with deployment.connect() as ledger:
        ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    target = FIXTURE / "deployment"
    shutil.copytree(deployment.folder, target, ignore=shutil.ignore_patterns("ledger.*"))
    (target / f"{LEDGER}.gz").write_bytes(gzip.compress((deployment.folder / LEDGER).read_bytes(), mtime=0))


def main(programs: Path, scratch: Path) -> None:
    history = conversations.day(PURGED, [2]) + conversations.bad_day(BAD) + conversations.day(BAD, [1, 1], "vendas")
    for day in [FIRST, SUPERSEDED, FORCED]:
        history += conversations.day(day, [2, 1, 1, 1, 1])
    unfinished = conversations.day(UNDELIVERED, [2]) + conversations.day(KILLED, [2] * 6)
    unfinished[1].turns[1].agent = None
    unfinished += conversations.day(INDEXED, [2, 1]) + conversations.day(INDEXING, [2, 2, 2, 2])
    labelled = conversations.day("2026-06-01", [2, 1, 1, 2])

    for folder in ["deployment", "expected", "services"]:
        shutil.rmtree(FIXTURE / folder, ignore_errors=True)
    write_traces(FIXTURE / "services", unfinished)
    write_lines(FIXTURE / "services/verdicts.jsonl", conversations.verdicts(unfinished + labelled))
    write_traces(scratch / "traces", history + unfinished)
    judge = Judge(conversations.verdicts(history + unfinished + labelled))

    options = ["--data", str(scratch / "traces"), "--max-limit", "6", "--delay-ms", "30"]
    with subprocess.Popen([programs / "stand-in", "langfuse", *options], stdout=subprocess.PIPE) as stand_in:
        try:
            assert stand_in.stdout
            langfuse = Proxy(int(stand_in.stdout.readline().split(b":")[-1]))
            addresses = {"LANGFUSE_HOST": langfuse.url, "LLM_BASE_URL": f"{judge.url}/v1"}
            deployment = Deployment(programs / "af-evaluator", scratch / "deployment", addresses)
            for name, text in FILES.items():
                deployment.write(name, text)
            lines = [conversations.labelled_line(session, number) for number, session in enumerate(labelled)]
            deployment.write("labelled.jsonl", "".join(json.dumps(it, ensure_ascii=False) + "\n" for it in lines))
            deployment.run("init")

            write_history(deployment, judge)
            fail_to_deliver(deployment)
            kill_while_judging(deployment, judge, langfuse)
            kill_after_indexing(deployment)
            interrupt_while_indexing(deployment, langfuse)
            save(deployment)

            expected = FIXTURE / "expected"
            answers.record_commands(deployment, expected, BAD)
            answers.record_monitor(deployment, expected, run_of(deployment, BAD), run_of(deployment, KILLED))
            answers.record_labelled(deployment, expected)
            answers.record_finished(deployment, expected, judge, [UNDELIVERED, KILLED, INDEXED, INDEXING])
        finally:
            stand_in.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
