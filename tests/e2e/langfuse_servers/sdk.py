"""Makes each of the evaluator's requests again through the Langfuse SDK's generated client.

usage: sdk.py REQUESTS.jsonl HOST PUBLIC_KEY SECRET_KEY

It fails unless the client knows every route, parameter and key, sends the same request, and can read the stand-in's
reply. It prints the routes that it checked, and the SDK's address for a trace.
"""

import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx
from langfuse import Langfuse
from langfuse.api import CreateScoreRequest, LangfuseAPI, OtelResourceSpan
from pydantic import BaseModel

requests_file, host, public_key, secret_key = sys.argv[1:]
sent: list[httpx.Request] = []
http = httpx.Client(event_hooks={"request": [sent.append]}, trust_env=False)
api = LangfuseAPI(base_url=host, username=public_key, password=secret_key, httpx_client=http)


def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def with_snake_case(value: object) -> object:
    if isinstance(value, dict):
        return {snake_case(key): with_snake_case(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_snake_case(inner) for inner in value]
    return value


def assert_no_unknown_key(value: object) -> None:
    """The generated models keep keys that they do not know, where a server might refuse them."""
    if isinstance(value, list):
        for inner in value:
            assert_no_unknown_key(inner)
    elif isinstance(value, BaseModel):
        assert not value.model_extra, value.model_extra
        assert_no_unknown_key(list(value.__dict__.values()))


def assert_documented(method: object, names: list[str]) -> None:
    """Field groups, columns and measures are plain text in the client, and are listed in its documentation."""
    for name in names:
        assert f"`{name}`" in str(method.__doc__) or f'"{name}"' in str(method.__doc__), name


def get_observations(query: dict[str, str]) -> None:
    arguments: dict[str, Any] = {snake_case(name): value for name, value in query.items()}
    for bound in ("from_start_time", "to_start_time"):
        arguments[bound] = datetime.fromisoformat(arguments[bound])
    assert_documented(api.observations.get_many, query["fields"].split(","))
    for condition in json.loads(query.get("filter", "[]")):
        assert_documented(api.observations.get_many, [condition[key] for key in ("type", "column", "operator")])
    for row in api.observations.get_many(**arguments).data:
        # The models are built without validation, so a reply of the wrong shape would pass.
        type(row).model_validate(row.__dict__)


def get_count(query: dict[str, str]) -> None:
    asked = json.loads(query["query"])
    (metric,) = asked["metrics"]
    assert_documented(api.metrics.metrics, [*asked, asked["view"], *metric, *metric.values()])
    assert len(api.metrics.metrics(**query).data) == 1


def get_scores(query: dict[str, str]) -> None:
    arguments: dict[str, Any] = {snake_case(name): value for name, value in query.items()}
    arguments["from_timestamp"] = datetime.fromisoformat(arguments["from_timestamp"])
    for row in api.scores.get_many(**arguments).data:
        type(row).model_validate(row.__dict__)


def call(route: str, query: dict[str, str], body: Any) -> None:  # noqa: ANN401
    if route == "v2/observations":
        get_observations(query)
    elif route == "v2/metrics":
        get_count(query)
    elif route == "v3/scores":
        get_scores(query)
    elif route.startswith("score-configs/"):
        assert api.score_configs.get_by_id(route.partition("/")[2]).categories
    elif route == "projects":
        api.projects.get()
    elif route == "scores":
        scores = [CreateScoreRequest.model_validate(with_snake_case(score)) for score in body]
        assert_no_unknown_key(scores)
        assert api.scores.create(request=scores).message == "Accepted"
    elif route == "otel/v1/traces":
        resources = [OtelResourceSpan.model_validate(with_snake_case(spans)) for spans in body["resourceSpans"]]
        assert_no_unknown_key(resources)
        api.opentelemetry.export_traces(resource_spans=resources)
    else:
        raise AssertionError(f"the client has no route {route}")


def comparable(value: object) -> object:
    """Returns the value with each time as an instant, since a time has several spellings."""
    if isinstance(value, dict):
        return {key: comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [comparable(inner) for inner in value]
    if isinstance(value, str) and re.fullmatch(r"[\d-]{10}T[\d:.]+Z", value):
        return datetime.fromisoformat(value)
    return value


routes = set()
for line in Path(requests_file).read_text("utf-8").splitlines():
    ours = json.loads(line)
    route = ours["path"].removeprefix("/api/public/")
    call(route, dict(ours["query"]), ours["body"])
    theirs = sent.pop()
    assert theirs.url.path == ours["path"]
    assert comparable(dict(theirs.url.params)) == comparable(dict(ours["query"])), (theirs.url, ours)
    assert comparable(json.loads(theirs.content or "null")) == comparable(ours["body"]), (theirs.content, ours)
    routes.add(route)

sdk = Langfuse(public_key=public_key, secret_key=secret_key, base_url=host, tracing_enabled=False, httpx_client=http)
link = str(sdk.get_trace_url(trace_id="ID")).removesuffix("ID")
print(json.dumps({"routes": sorted(routes), "trace_link": link}))
