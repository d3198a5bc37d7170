"""Records what the released program answers about the deployment."""

import csv
import gzip
import html
import http.client
import json
import re
import socket
from pathlib import Path

from conversations import Json
from deployment import Deployment, wait_until, write_lines
from servers import Judge

# What a finished night's report must hold, whichever prompts were used and however many calls it took.
FINISHED_KEYS = ["run_id", "status", "total_items", "completed_items", "failed_items", "evaluations", "output_file"]


def record_commands(deployment: Deployment, expected: Path, bad_day: str) -> None:
    commands = ["runs --limit 100 --json", f"report --date {bad_day} --json", "calibrate labels.csv --json"]
    for run_id in deployment.column("SELECT RUN_ID FROM @RUN ORDER BY CREATED_AT"):
        commands.append(f"progress {run_id} --events 100 --json")
        commands.append(f"report {run_id} --json")
        commands.append(f"report {run_id} --results jsonl")
    lines = []
    for command in commands:
        output = deployment.run(command)
        is_jsonl = command.endswith("jsonl")
        answer = [json.loads(line) for line in output.splitlines()] if is_jsonl else json.loads(output)
        lines.append({"request": command, "answer": answer})
    write_lines(expected / "commands.jsonl", lines)


def record_monitor(deployment: Deployment, expected: Path, bad_run: str, killed_run: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def get(path: str) -> str:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", path)
        reply = connection.getresponse()
        assert reply.status == 200, path
        return reply.read().decode()

    paths = ["/api/runs?agent_id=billing&limit=6", f"/api/runs/{bad_run}/results?level=turn&intent=payment&channel=web"]
    paths.append(f"/api/runs/{bad_run}/results?level=turn&unscored=true")
    for run_id in [bad_run, killed_run, "python-uploaded"]:
        paths += [f"/api/runs/{run_id}/{route}" for route in ["progress", "results", "findings"]]
    first_items = deployment.column("SELECT ITEM_ID FROM @ITEM WHERE ITEM_ID = FIRST_ITEM_ID ORDER BY ITEM_ID")
    pages = [f"/ui/runs/{item.rsplit('-', 2)[0]}/sessions/{item}" for item in first_items]

    with deployment.start(f"monitor --port {port}") as monitor:
        try:
            wait_until(is_listening)
            write_lines(expected / "api.jsonl", [{"request": it, "answer": json.loads(get(it))} for it in paths])
            conversations = [{"request": page, "answer": texts_of(get(page))} for page in pages]
            write_lines(expected / "conversations.jsonl", conversations)
            samples = [line for line in get("/metrics").splitlines(keepends=True) if not line.startswith("#")]
            (expected / "prometheus.txt").write_text("".join(samples))
        finally:
            monitor.kill()


def texts_of(page: str) -> list[str]:
    """Returns the messages, rationales and evidence on a session's page."""
    shown = re.findall(r'(?:<p class="(?:bubble|bubble theirs|rationale)">|<pre>)([^<]*)', page)
    return [html.unescape(text) for text in shown]


def record_labelled(deployment: Deployment, expected: Path) -> None:
    answer = deployment.json("calibrate labelled.jsonl --json")
    # The bill follows the prompts' wording, and the stand-in that counts their tokens.
    del answer["judges"][0]["usage"]
    write_lines(expected / "labelled.json", [answer])


def record_finished(deployment: Deployment, expected: Path, judge: Judge, days: list[str]) -> None:
    nights = []
    for day in days:
        judge.asked.clear()
        report = deployment.json(f"run-agents --agent-id billing --date {day} --json")[0]
        kept: Json = {key: report[key] for key in FINISHED_KEYS}
        kept["summary"] = {"metrics": report["summary"]["metrics"]}
        file = gzip.decompress((deployment.folder / report["output_file"]).read_bytes()).decode()
        nights.append({"day": day, "report": kept, "asked": sorted(judge.asked), "file": file})
    write_lines(expected / "finished.jsonl", nights)


def fill_in(sheet: Path) -> None:
    """Makes up labels, and saves the sheet as a Brazilian spreadsheet does."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, delimiter=";")
    for number, row in enumerate(rows):
        labels = {"judgeScore": f"0,{2 + number % 5}", "alucinationScore": str(int("999" in row[5])), "notes": "0,75"}
        if row[header.index("turn")] == "1":
            labels |= {"resolution": "não" if "atendente" in row[3] else "sim", "handedOver": str(number % 2)}
        for name, label in labels.items():
            row[header.index(name)] = label
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])
