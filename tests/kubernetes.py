"""Renders the Kubernetes manifests, checks them offline, and runs infra/k8s/manage against fake programs.

Usage: python tests/kubernetes.py KUSTOMIZE_PATH
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import kubernetes_validate
import yaml

Manifest = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
K8S = ROOT / "infra/k8s"
# The oldest release in which timeZone is stable, and a recent one.
VERSIONS = ("1.27", "1.37")
HOUR = 3600
SECRET_PATHS = {
    "ADB_WALLET_LOCATION": "evaluator-wallet",
    "LANGFUSE_CREDENTIALS_CONFIG_PATH": "evaluator-langfuse",
    "GOOGLE_APPLICATION_CREDENTIALS": "evaluator-gcp",
}
RELEASE = {"REGISTRY": "registry.example.com:5000/team", "IMAGE_TAG": "1.10"}
IMAGE = "registry.example.com:5000/team/af-evaluator:1.10"

# Stands for both kubectl and docker. It records each call, and what `apply -k` would have sent.
FAKE = r"""#!/usr/bin/env bash
echo "${0##*/}" "${@//$'\n'/ }" >>"$RECORD/calls"
case " $* " in
" kustomize "*) "$KUSTOMIZE" build "$2" ;;
*" apply -k "*) { "$KUSTOMIZE" build "${!#}" && echo ---; } >>"$RECORD/applied" ;;
*" -f - "*) cat >/dev/null ;;
*" go-template="*) printf '%s\n' "${SETTINGS-MONITOR_PASSWORD=hunter2}" ;;
*" rollout status "*) exit "${ROLLOUT_STATUS:-0}" ;;
*" get job "*) echo "${JOB_STATE:-SuccessCriteriaMet Complete}" ;;
*" get "*" --ignore-not-found "*) echo "${EXISTING:-}" ;;
*" get secret "*) exit "${SECRETS_STATUS:-0}" ;;
esac
"""

results: list[bool] = []


def check(name: str, passed: object) -> None:
    results.append(bool(passed))
    if not passed:
        print(f"FAILED {name}")


def parse(text: str) -> list[Manifest]:
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def of_kind(manifests: list[Manifest], kind: str) -> list[Manifest]:
    return [manifest for manifest in manifests if manifest["kind"] == kind]


def named(manifests: list[Manifest], kind: str, name: str) -> Manifest:
    return next(manifest for manifest in of_kind(manifests, kind) if manifest["metadata"]["name"] == name)


def schema_error(manifest: Manifest, version: str) -> str | None:
    try:
        kubernetes_validate.validate(manifest, version, strict=True)
    except kubernetes_validate.ValidationError as error:
        return str(error.message)
    return None


def check_resources(label: str, manifests: list[Manifest], environment: str) -> None:
    for manifest in manifests:
        kind, metadata = manifest["kind"], manifest["metadata"]
        for version in VERSIONS:
            error = schema_error(manifest, version)
            check(f"{label}: {kind} fits the {version} schema: {error}", error is None)
        namespace = metadata["name"] if kind == "Namespace" else metadata.get("namespace")
        check(f"{label}: {kind} is in the namespace", namespace == f"agent-evaluator-{environment}")


def volume_at(pod: Manifest, path: str) -> Manifest:
    """The mount that holds `path`, merged with its volume. Empty if the path is on the root file system."""
    mounts = [m for m in pod["containers"][0]["volumeMounts"] if PurePosixPath(path).is_relative_to(m["mountPath"])]
    if not mounts:
        return {}
    mount: Manifest = max(mounts, key=lambda m: len(m["mountPath"]))
    volume: Manifest = next(volume for volume in pod["volumes"] if volume["name"] == mount["name"])
    return mount | volume


def check_pod(label: str, manifests: list[Manifest], pod: Manifest, environment: str) -> None:
    (container,) = pod["containers"]
    secret_source, config_source = container["envFrom"]
    variables = named(manifests, "ConfigMap", config_source["configMapRef"]["name"])["data"]
    variables = variables | {variable["name"]: variable["value"] for variable in container.get("env", [])}
    documented = set(re.findall(r"`([A-Z][A-Z0-9_]+)`", (ROOT / "docs/configuration.md").read_text("utf-8")))
    outer, inner = pod["securityContext"], container["securityContext"]
    dockerfile = (ROOT / "infra/Dockerfile").read_text("utf-8")
    env_file = volume_at(pod, "/app/.env")
    optional = [v["secret"]["secretName"] for v in pod["volumes"] if v.get("secret", {}).get("optional")]
    facts = {
        "APP_ENV": variables["APP_ENV"] == environment,
        "variables are documented": set(variables) <= documented | {"TMPDIR"},
        "the ConfigMap overrules the secret": secret_source == {"secretRef": {"name": "evaluator-secrets"}},
        ".env is mounted": env_file["secret"]["secretName"] == "evaluator-secrets",
        ".env is the key that manage writes": env_file["subPath"] == "evaluator.env",
        ".env is in the working folder": "\nWORKDIR /app\n" in dockerfile and "workingDir" not in container,
        "only the GCP key is optional": optional == ["evaluator-gcp"],
        "read-only root": inner["readOnlyRootFilesystem"] is True,
        "non-root": outer["runAsNonRoot"] is True and outer["runAsUser"] > 0,
        "the image's user": f"\nUSER {outer['runAsUser']}:{outer['runAsGroup']}\n" in dockerfile,
        "no escalation": inner["allowPrivilegeEscalation"] is False and inner["capabilities"] == {"drop": ["ALL"]},
        "seccomp": outer["seccompProfile"] == {"type": "RuntimeDefault"},
        "its account exists": named(manifests, "ServiceAccount", pod["serviceAccountName"]),
        "time to save calls": pod["terminationGracePeriodSeconds"] == 45,
        "restartPolicy suits podFailurePolicy": pod["restartPolicy"] == "Never",
    }
    for name in ("DATA_DIR", "OUTPUT_DIR", "TMPDIR"):
        volume = volume_at(pod, variables[name])
        facts[f"{name} is writable"] = "emptyDir" in volume and not volume.get("readOnly")
    for name, secret in SECRET_PATHS.items():
        facts[f"{name} is in {secret}"] = volume_at(pod, variables[name]).get("secret", {}).get("secretName") == secret
    for name, holds in facts.items():
        check(f"{label}: {name}", holds)


def check_night(label: str, manifests: list[Manifest], environment: str) -> Manifest:
    """Checks the CronJob, and returns its pod."""
    cron = named(manifests, "CronJob", "evaluator-batch")["spec"]
    job = cron["jobTemplate"]["spec"]
    pod: Manifest = job["template"]["spec"]
    container = pod["containers"][0]
    waits = sum(min(10 << retry, 600) for retry in range(job["backoffLimit"]))
    fatal = [rule["onExitCodes"] for rule in job["podFailurePolicy"]["rules"] if rule["action"] == "FailJob"]
    facts = {
        "schedule": cron["schedule"] == "0 2 * * *",
        "zone": cron["timeZone"] == "America/Sao_Paulo",
        "not suspended": cron["suspend"] is False,
        "Forbid": cron["concurrencyPolicy"] == "Forbid",
        "command": container["args"] == ["run-agents", "--source", "langfuse"] and "command" not in container,
        "retries last 3 to 4 hours": 3 * HOUR <= waits + 60 * (job["backoffLimit"] + 1) <= 4 * HOUR,
        "only status 2 is final": fatal == [{"containerName": container["name"], "operator": "In", "values": [2]}],
        "ends before midnight": cron["startingDeadlineSeconds"] + job["activeDeadlineSeconds"] < 22 * HOUR,
    }
    for name, holds in facts.items():
        check(f"{label}: {name}", holds)
    check_pod(label, manifests, pod, environment)
    return pod


def check_monitor(label: str, manifests: list[Manifest], night: Manifest) -> None:
    deployment = named(manifests, "Deployment", "evaluator-monitor")["spec"]
    service = named(manifests, "Service", "evaluator-monitor")["spec"]
    pod, labels = deployment["template"]["spec"], deployment["template"]["metadata"]["labels"]
    (container,), (worker,) = pod["containers"], night["containers"]
    variables = named(manifests, "ConfigMap", container["envFrom"][1]["configMapRef"]["name"])["data"]
    jobs = [cron["spec"]["jobTemplate"] for cron in of_kind(manifests, "CronJob")] + of_kind(manifests, "Job")
    job_labels = [job["spec"]["template"]["metadata"]["labels"] for job in jobs]
    health = {"path": "/health", "port": "http"}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    configs = {volume["name"]: volume for volume in night["volumes"] if volume["name"] == "configs"}
    facts = {
        "one pod": deployment["replicas"] == 1,
        "command": container["args"] == ["monitor", "--host", "0.0.0.0", "--port", "8080"],
        "port": container["ports"] == [{"name": "http", "containerPort": 8080}],
        "ClusterIP": service["type"] == "ClusterIP" and not of_kind(manifests, "Ingress"),
        "the Service's port": service["ports"] == [{"name": "http", "port": 8080, "targetPort": "http"}],
        "one selector": service["selector"] == deployment["selector"]["matchLabels"],
        "selects its pod": service["selector"].items() <= labels.items(),
        "selects no Job's pod": not any(service["selector"].items() <= other.items() for other in job_labels),
        "probes": container["readinessProbe"]["httpGet"] == container["livenessProbe"]["httpGet"] == health,
        "only the mounts it needs": list(volumes) == ["scratch", "env", "wallet", *configs],
        "the night's agents file": all(volumes[name] == volume for name, volume in configs.items()),
        "no token": pod["automountServiceAccountToken"] is False,
        "DATA_DIR is writable": "emptyDir" in (data := volume_at(pod, variables["DATA_DIR"]))
        and "readOnly" not in data,
        "the password is not waived": "MONITOR_BEHIND_AUTH_PROXY" not in variables and "env" not in container,
    }
    for key in ("image", "imagePullPolicy", "envFrom", "securityContext"):
        facts[f"the night's container {key}"] = container[key] == worker[key]
    for key in ("serviceAccountName", "enableServiceLinks", "securityContext"):
        facts[f"the night's pod {key}"] = pod[key] == night[key]
    for path in ("/app/.env", variables["ADB_WALLET_LOCATION"]):
        facts[f"the night's {path}"] = volume_at(pod, path) == volume_at(night, path)
    for name, holds in facts.items():
        check(f"{label}: monitor: {name}", holds)


@dataclass
class Outcome:
    status: int
    calls: list[str]
    applied: list[Manifest]
    said: str

    def called(self, part: str) -> list[str]:
        return [call for call in self.calls if part in call]

    def refused(self) -> bool:
        return self.status == 2 and not self.calls


def manage(kustomize: str, *arguments: str, **variables: str) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder)
        for name in ("kubectl", "docker"):
            (record / name).write_text(FAKE)
            (record / name).chmod(0o755)
        (record / "calls").touch()
        (record / "applied").touch()
        # Were the fakes not executable here, the search would go on to the real programs.
        subprocess.run([record / "docker"], env={"PATH": os.defpath, "RECORD": folder}, check=True)
        (record / "calls").write_text("")
        env = {"PATH": f"{folder}:{os.defpath}", "RECORD": folder, "KUSTOMIZE": kustomize} | variables
        done = subprocess.run([K8S / "manage", *arguments], env=env, capture_output=True, timeout=60, check=False)
        calls = (record / "calls").read_text().splitlines()
        said = (done.stdout + done.stderr).decode()
        return Outcome(done.returncode, calls, parse((record / "applied").read_text("utf-8")), said)


def check_environment(kustomize: str, environment: str) -> None:
    overlay = parse(subprocess.check_output([kustomize, "build", K8S / "overlays" / environment], encoding="utf-8"))
    check_resources(environment, overlay, environment)
    check_monitor(environment, overlay, check_night(environment, overlay, environment))
    check(f"{environment}: no Job in the default apply", not of_kind(overlay, "Job"))

    label = f"deploy {environment}"
    outcome = manage(kustomize, "deploy", environment, **RELEASE)
    check(f"{label}: succeeds", outcome.status == 0)
    applied = outcome.applied
    check_resources(label, [m for place, m in enumerate(applied) if m not in applied[:place]], environment)
    pod = check_night(label, applied, environment)
    container = pod["containers"][0]
    check(f"{label}: image", container["image"] == IMAGE)
    init = named(applied, "Job", "evaluator-init-db")["spec"]["template"]["spec"]
    check(f"{label}: init-db has the night's pod", init == pod | {"containers": [container | {"args": ["init-db"]}]})
    check(f"{label}: init-db is first", [m["kind"] for m in applied if "Job" in m["kind"]] == ["Job", "CronJob"])
    check_monitor(label, applied, pod)
    served = [m["kind"] for m in applied if m["metadata"]["name"] == "evaluator-monitor"]
    check(f"{label}: init-db leaves the monitor out", sorted(served) == ["Deployment", "Service"])
    check(f"{label}: waits for the monitor", "rollout status" in outcome.calls[-1] and "port-forward" in outcome.said)
    check(f"{label}: init-db is repeatable", outcome.called("delete job evaluator-init-db --ignore-not-found"))


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def check_deploy(kustomize: str, folder: Path) -> None:
    files = {"judge/agents.yaml": "agents:\n  - agentId: contas  # ação\n", "judge/rubric.md": "Be fair.\n"}
    write(folder, files | {"langfuse/langfuse_credentials.yaml": "secretKey: sk-1\n", "functions.env": "A=b\n"})
    outcome = manage(kustomize, "deploy", "dev", CONFIG_DIR=str(folder), RUN_INIT_DB="false", **RELEASE)
    check("RUN_INIT_DB=false", outcome.status == 0 and not of_kind(outcome.applied, "Job"))
    pod = named(outcome.applied, "CronJob", "evaluator-batch")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    source = volume_at(pod, "/app/configs")["configMap"]
    data = named(outcome.applied, "ConfigMap", source["name"])["data"]
    check("a team's files are mounted", {item["path"]: data[item["key"]] for item in source["items"]} == files)
    check("credentials stay out of the ConfigMap", "sk-1" not in json.dumps(outcome.applied))
    write(folder, {"llm_profiles/llm_profiles.yaml": "profiles: {judge: {api_key: sk-2}}\n"})
    check("a key in a file", manage(kustomize, "deploy", "dev", CONFIG_DIR=str(folder), **RELEASE).refused())

    outcome = manage(kustomize, "deploy", "dev", JOB_STATE="FailureTarget Failed", **RELEASE)
    check("a failed init-db keeps the CronJob", outcome.status == 1 and not of_kind(outcome.applied, "CronJob"))
    check("a failed init-db keeps the monitor", not of_kind(outcome.applied, "Deployment"))
    outcome = manage(kustomize, "deploy", "dev", SECRETS_STATUS="1", **RELEASE)
    check("deploy without secrets", outcome.status == 2 and not outcome.applied)
    for bad in ({"IMAGE_TAG": ""}, {"REGISTRY": "https://registry.example.com"}, {"RUN_INIT_DB": "no"}):
        check(f"deploy with {bad}", manage(kustomize, "deploy", "dev", **(RELEASE | bad)).refused())


def check_selector(kustomize: str) -> None:
    def deploy(selector: object) -> Outcome:
        existing = json.dumps(selector, sort_keys=True, separators=(",", ":")) if selector else ""
        return manage(kustomize, "deploy", "dev", EXISTING=existing, RUN_INIT_DB="false", **RELEASE)

    first = deploy(None)
    check("no monitor to delete", not first.called("delete deployment"))
    ours = named(first.applied, "Deployment", "evaluator-monitor")["spec"]["selector"]
    check("our own monitor is updated in place", not deploy(ours).called("delete deployment"))
    calls = deploy({"matchLabels": {"app": "evaluator-monitor"}}).calls
    check("another monitor is deleted first", "delete deployment" in calls[-3] and "apply" in calls[-2])


def check_password(kustomize: str) -> None:
    cases = {
        "A=b": 0,
        "# MONITOR_PASSWORD=hunter2": 0,
        "MONITOR_PASSWORD=\r": 0,
        'MONITOR_PASSWORD="" # none': 0,
        "MONITOR_PASSWORD=hunter2\nMONITOR_PASSWORD=": 0,
        "MONITOR_BEHIND_AUTH_PROXY=false": 0,
        "export MONITOR_PASSWORD = 'hunter2' # ours": 1,
        "\ufeffMONITOR_PASSWORD=hunter2\r": 1,
        'MONITOR_BEHIND_AUTH_PROXY="True"': 1,
    }
    for settings, replicas in cases.items():
        outcome = manage(kustomize, "deploy", "dev", SETTINGS=settings, RUN_INIT_DB="false", **RELEASE)
        monitor = named(outcome.applied, "Deployment", "evaluator-monitor")
        check(f"{settings!r}: the night is deployed", outcome.status == 0 and of_kind(outcome.applied, "CronJob"))
        check(f"{settings!r}: replicas", monitor["spec"]["replicas"] == replicas)
        check(f"{settings!r}: the message", ("MONITOR_PASSWORD is missing" in outcome.said) == (replicas == 0))
        check(f"{settings!r}: the password is not shown", "hunter2" not in repr(outcome))
    outcome = manage(kustomize, "deploy", "dev", ROLLOUT_STATUS="1", **RELEASE)
    check("a monitor that is not ready", outcome.status == 1 and "logs deployment/evaluator-monitor" in outcome.said)


def in_build_context(path: str) -> bool:
    """Docker's rule: the last pattern that matches the path, or a folder above it, decides."""
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", ".": r"\."}
    included = True
    for line in (ROOT / ".dockerignore").read_text("utf-8").splitlines():
        pattern = re.sub(r"\*\*/|\*\*|\*|\.", lambda found: wildcards[found[0]], line.removeprefix("!"))
        if line and not line.startswith("#") and re.fullmatch(f"{pattern}(/.*)?", path):
            included = line.startswith("!")
    return included


def check_build_context() -> None:
    monitor = [path.relative_to(ROOT).as_posix() for path in (ROOT / "monitor").rglob("*")]
    check("the build copies its whole context", "\nCOPY . .\n" in (ROOT / "infra/Dockerfile").read_text("utf-8"))
    check("monitor/ is in the build context", monitor and all(map(in_build_context, monitor)))
    check(".env.example is in the build context", in_build_context(".env.example"))
    for path in (".env", ".env.prod", "monitor/.env", "infra/k8s/secrets/prod/evaluator.env"):
        check(f"{path} is not in the build context", not in_build_context(path))


def check_alerts() -> None:
    (group,) = yaml.safe_load((ROOT / "infra/prometheus-alerts.yaml").read_text("utf-8"))["groups"]
    rules = {rule["alert"]: rule["expr"] for rule in group["rules"]}
    delivery = "af_evaluator_last_delivery_timestamp_seconds"
    check("the alert for a late file", rules["EvaluatorFileLate"] == f"time() - {delivery} > 26 * 3600")
    check("the alert for no metrics", rules["EvaluatorMetricsAbsent"] == f"absent({delivery})")
    check("the alert for a regression", rules["EvaluatorRegression"] == "af_evaluator_regression == 1")
    check("the alert for volume", rules["EvaluatorVolume"] == "af_evaluator_volume_unusual == 1")
    source = (ROOT / "monitor/src/prometheus.rs").read_text("utf-8")
    for alert, expression in rules.items():
        gauges = re.findall(r"af_evaluator_\w+", expression)
        check(f"{alert} reads the monitor's gauges", all(f'"{gauge}"' in source for gauge in gauges))
        check(f"{alert} is documented", f"`{alert}`" in (ROOT / "docs/kubernetes.md").read_text("utf-8"))


def check_secrets(kustomize: str, folder: Path) -> None:
    def run(existing: str = "") -> Outcome:
        return manage(kustomize, "secrets", "hml", SECRETS_DIR=str(folder), EXISTING=existing)

    write(folder, {"evaluator.env": 'A="b" # c\n', "langfuse/langfuse_credentials.yaml": ""})
    check("secrets without a wallet", run().refused())
    write(folder, {"wallet/tnsnames.ora": ""})
    outcome = run()
    check("new secrets", outcome.status == 0 and len(outcome.called("agent-evaluator-hml create -f -")) == 3)
    check("a new namespace", outcome.called("create namespace agent-evaluator-hml"))
    check(".env goes whole", outcome.called(f"evaluator-secrets --from-file={folder}/evaluator.env"))
    check("secrets without a password", "MONITOR_PASSWORD is missing" in outcome.said)
    check("no monitor to restart", not outcome.called("rollout"))
    write(folder, {"gcp/GCP_ACCESS_KEY.json": "{}", "evaluator.env": "MONITOR_PASSWORD=hunter2\n"})
    outcome = run(existing="found")
    check("secrets with a password", "MONITOR_PASSWORD" not in outcome.said and "hunter2" not in repr(outcome))
    check("new secrets restart the monitor", outcome.calls[-1].endswith("rollout restart deployment/evaluator-monitor"))
    check("old secrets", outcome.status == 0 and len(outcome.called("replace -f -")) == 4)
    (folder / "evaluator.env").write_text("A=b\n", "utf-16")
    check("secrets in UTF-16", run().refused())


def check_commands(kustomize: str) -> None:
    outcome = manage(kustomize, "push", "prod", **RELEASE)
    check("push", outcome.called(f"--tag {IMAGE} {ROOT}") and outcome.calls[-1] == f"docker push {IMAGE}")
    outcome = manage(kustomize, "status", "prod")
    kinds = "cronjob,jobs,deployments,services,pods"
    check("status", outcome.calls == [f"kubectl --namespace agent-evaluator-prod get {kinds}"])
    outcome = manage(kustomize, "run-now", "prod")
    check("run-now", outcome.status == 0 and outcome.called("--from=cronjob/evaluator-batch"))
    outcome = manage(kustomize, "doctor", "prod")
    patch = json.loads(outcome.called(" patch ")[0].split(" -p ")[1])
    check("doctor", outcome.status == 0 and ["doctor"] in [step["value"] for step in patch] and outcome.called("logs"))
    check("a failed doctor", manage(kustomize, "doctor", "prod", JOB_STATE="Failed").status == 1)
    for arguments in ([], ["status"], ["status", "production"], ["destroy", "dev"]):
        check(f"usage: {arguments}", manage(kustomize, *arguments).refused())


def main() -> int:
    found = shutil.which(sys.argv[1]) if len(sys.argv) == 2 else None
    if found is None:
        print(__doc__, file=sys.stderr)
        return 2
    kustomize = os.path.abspath(found)
    misspelt = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {}, "backofLimit": 1}}
    for version in VERSIONS:
        check(f"the {version} schema is strict", schema_error(misspelt, version))
    for environment in ("dev", "hml", "prod"):
        check_environment(kustomize, environment)
    with tempfile.TemporaryDirectory() as folder:
        check_deploy(kustomize, Path(folder, "my configs"))
        check_secrets(kustomize, Path(folder, "my secrets"))
    check_selector(kustomize)
    check_password(kustomize)
    check_commands(kustomize)
    check_build_context()
    check_alerts()
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
