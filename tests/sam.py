"""Checks infra/template.yaml and infra/deploy with the AWS SAM CLI's own code. It calls no service.

usage: python tests/sam.py
"""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

# These keep the AWS SDK, which SAM imports, from looking for credentials.
os.environ |= {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SAM_CLI_TELEMETRY": "0",
}

from samcli.cli.types import CfnParameterOverridesType
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).resolve().parent.parent
# These properties name a resource within its account and region.
NAMES = (
    "AlarmName",
    "BucketName",
    "FunctionName",
    "LayerName",
    "LogGroupName",
    "ManagedPolicyName",
    "Name",
    "RoleName",
    "StateMachineName",
    "TopicName",
)
# This stands in for `cargo` and `sam`, and records each argument on its own line.
FAKE = """#!/usr/bin/env bash
printf '%s\\n' "$@" >"$RECORD/${0##*/}.arguments"
"""


def translate() -> dict[str, Any]:
    """Returns the resources that CloudFormation would create from the template."""
    template = yaml_parse((ROOT / "infra/template.yaml").read_text("utf-8"))
    for resource in template["Resources"].values():
        properties = resource.get("Properties", {})
        for key in properties.keys() & {"CodeUri", "ContentUri", "DefinitionUri"}:
            properties[key] = "s3://packages/uploaded"
    translator = Translator({}, Parser())
    return dict(translator.translate(template, parameter_values={})["Resources"])


class Template(unittest.TestCase):
    def test_a_second_stack_shares_no_name_with_the_first(self) -> None:
        resources = translate()
        self.assertIn("AWS::Scheduler::Schedule", [resource["Type"] for resource in resources.values()])
        for logical_id, resource in resources.items():
            for key, name in resource.get("Properties", {}).items():
                if key in NAMES:
                    self.assertIn("${AWS::StackName}", json.dumps(name), logical_id)


class Deploy(unittest.TestCase):
    def setUp(self) -> None:
        """Copies what the script needs, so that it writes nothing into the checkout."""
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "functions/plan").mkdir(parents=True)
        (self.folder / "infra").mkdir()
        shutil.copy(ROOT / "infra/deploy", self.folder / "infra")
        shutil.copytree(ROOT / "configs", self.folder / "configs")
        for program in ("cargo", "sam"):
            (self.folder / program).write_text(FAKE)
            (self.folder / program).chmod(0o755)
            # Were a fake not executable here, the search would go on to the real program.
            self.assertTrue(os.access(self.folder / program, os.X_OK))

    def deploy(self, *parameters: str) -> int:
        env = {"PATH": f"{self.folder}:{os.defpath}", "RECORD": str(self.folder), "CARGO_TARGET_DIR": "elsewhere"}
        command = [str(self.folder / "infra/deploy"), "stack", *parameters]
        return subprocess.run(command, env=env, capture_output=True, check=False).returncode

    def arguments_after(self, option: str, program: str) -> list[str]:
        arguments = (self.folder / f"{program}.arguments").read_text().splitlines()
        return arguments[arguments.index(option) + 1 :]

    def test_sam_reads_each_parameter_as_it_was_given(self) -> None:
        given = {
            "Schedule": "cron(0 3 * * ? *)",
            "AlarmEmail": "",
            "SubnetIds": "subnet-1,subnet-2",
            "LedgerSecret": "arn:aws:secretsmanager:sa-east-1:1:secret:a=b/c",
            "JudgeSecret": 'say "when"',
        }
        parameters = [f"{name}={value}" for name, value in given.items()]
        self.assertEqual(self.deploy(*parameters, 'Timezone="Etc/GMT+3"'), 0)
        overrides = tuple(self.arguments_after("--parameter-overrides", "sam"))
        read = CfnParameterOverridesType().convert(overrides, None, None)
        self.assertEqual(read, given | {"Timezone": "Etc/GMT+3", "Architecture": "x86_64"})

    def test_the_packages_are_built_where_the_template_reads_them(self) -> None:
        self.assertEqual(self.deploy(), 0)
        self.assertEqual(self.arguments_after("--lambda-dir", "cargo")[0], "target/lambda")

    def test_a_value_that_the_shell_has_split_is_refused_before_the_build(self) -> None:
        self.assertEqual(self.deploy("Schedule=rate(1", "day)"), 2)
        self.assertFalse((self.folder / "cargo.arguments").exists())


if __name__ == "__main__":
    unittest.main()
