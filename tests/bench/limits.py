"""Runs inputs that are at or past the limits, in as much memory as the CronJob's pod has."""

import gzip
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness import DAY, PROGRAMS, Variables, folder, measure, show, stand_in

MEBIBYTE = 1 << 20
MAX_DATA_BYTES = 512 * MEBIBYTE
AT = f"{DAY}T15:00:00.000Z"

Row = dict[str, object]


def text(size: int) -> str:
    return "some words " * (size // 11)


def chat(session_id: str, result: str = "none") -> str:
    messages = [("user", "When is it due?"), ("tool", result), ("assistant", "On the 10th.")]
    row = {"session_id": session_id, "messages": [{"role": role, "content": said} for role, said in messages]}
    return json.dumps(row) + "\n"


def trace(trace_id: str) -> Row:
    return {"id": trace_id, "timestamp": AT, "sessionId": trace_id, "input": "When is it due?", "output": "Today."}


def observation(trace_id: str, number: int, kind: str, output: object) -> Row:
    ids = {"id": f"{trace_id}-{number}", "traceId": trace_id, "parentObservationId": f"t-{trace_id}"}
    return {"type": kind, "name": "step", "startTime": AT, "output": output} | ids


def lines(rows: Iterable[Row]) -> Iterator[str]:
    return (json.dumps(row) + "\n" for row in rows)


def huge_row() -> Iterator[str]:
    start, end = chat("huge", "@").split("@")
    yield from [start, *[text(MEBIBYTE)] * 1024, end]


def huge_trace() -> Iterator[str]:
    yield from lines([trace("huge")])
    yield from lines(observation("huge", number, "TOOL", text(MEBIBYTE)) for number in range(1024))


def nested_result(depth: int) -> list[str]:
    return [chat("nested", "@").replace('"@"', "[" * depth + "]" * depth)]


def run_capped(name: str, arguments: str, variables: Variables, where: Path) -> None:
    command = ["/usr/bin/prlimit", f"--data={MAX_DATA_BYTES}", str(PROGRAMS / "af-evaluator"), "--json"]
    ran = measure([*command, *arguments.split()], variables | {"LLM_PROVIDER": "mock"}, where, may_fail=True)
    report = json.loads(ran.output)
    if collection := report["collection"]:
        summary = report["summary"]
        outcome = f"{summary['scored_turns']} judged, skipped {summary['reasons']}, left out {collection['excluded']}"
    else:
        outcome = report["error"]
    show(name, f"{ran.seconds:.1f} s, {ran.megabytes:.0f} MB: {outcome}")


def from_file(name: str, pieces: Iterable[str], variables: Variables | None = None) -> None:
    """A few ordinary chats come first, so that the run has something to judge in any case."""
    with folder() as where:
        with (where / "input.jsonl").open("w") as file:
            file.writelines(chat(f"ordinary{number}") for number in range(10))
            file.writelines(pieces)
        run_capped(name, "run --input input.jsonl", variables or {}, where)


def from_gzip_bomb() -> None:
    with folder() as where:
        (where / "input.jsonl.gz").write_bytes(gzip.compress(b" " * 10 * MEBIBYTE) * 1024)
        run_capped("10 GiB in 10 MB of gzip", "run --input input.jsonl.gz", {}, where)


def from_langfuse(name: str, output: object) -> None:
    """Each of 300 traces has four spans with this output."""
    ids = [f"t{number}" for number in range(300)]
    with folder() as data:
        (data / "traces.jsonl").write_text("".join(lines(map(trace, ids))))
        spans = (observation(trace_id, number, "SPAN", output) for trace_id in ids for number in range(4))
        with (data / "observations.jsonl").open("w") as file:
            file.writelines(lines(spans))
        for version in [3, 4]:
            with stand_in(f"langfuse --data {data} --version {version}") as source, folder() as where:
                run_capped(f"{name}, v{version}", f"run {DAY}T00:00:00 {DAY}T23:00:00", source, where)


def limits() -> None:
    from_file("a turn of 7 MB", [chat("large", text(7_000_000))])
    from_file("600 turns of 1 MB", (chat(f"s{number}", text(1_000_000)) for number in range(600)))
    largest = (chat(f"s{number}", text(8_000_000)) for number in range(150))
    from_file("150 turns of 8 MB", largest, {"MALLOC_MMAP_THRESHOLD_": str(MEBIBYTE)})
    from_file("a row of 1 GiB", huge_row())
    from_file("a trace of 1 GiB", huge_trace())
    turns: Iterator[Row] = ({"session_id": "long", "question": f"q{n}", "answer": "a"} for n in range(500_000))
    from_file("a session of 500,000 turns", lines(turns))
    from_file("a result nested 100,000 deep", nested_result(100_000))
    from_file("a result nested 3 million deep", nested_result(3_000_000))
    from_gzip_bomb()
    from_langfuse("300 traces with 2 MB of state", {"state": [{"note": text(1000)}] * 500})
    from_langfuse("300 traces with 4 MB of images", "data:image/png;base64," + "A" * 1_000_000)
