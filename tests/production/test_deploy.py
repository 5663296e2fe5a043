"""The files in deploy/ and the operations page name only what the gateway has, and all of it."""

import json
import re

from gateway.cli.serve import serve as command
from gateway.observe.audit import summary
from gateway.observe.record import Record
from tests.production.errand import POLICY, is_served
from tests.support.needs import ROOT

DEPLOYED = "\n".join(file.read_text() for file in (ROOT / "deploy").rglob("*") if file.is_file())
PAGE = (ROOT / "docs" / "operations.md").read_text()
VARIABLES = {option.envvar for option in command.params} | {"GATEWAY_KEY", "GATEWAY_NEXT_KEY"}


def test_variables():
    assert set(re.findall(r"GATEWAY_[A-Z_]+", DEPLOYED)) <= VARIABLES
    assert set(re.findall(r"GATEWAY_[A-Z_]+", PAGE)) <= VARIABLES
    assert all(f"`{option.opts[0]}" in PAGE for option in command.params)


async def test_metrics(start):
    gateway = await start(POLICY)
    assert await is_served(gateway)
    exposed = set(re.findall(r"# TYPE (gateway_\w+)", await gateway.metrics()))
    exposed = {name for name in exposed if not name.endswith("_created")}
    exposed.add("gateway_workers_replaced_total")
    assert set(re.findall(r"gateway_[a-z_]+", DEPLOYED.replace("_bucket", ""))) <= exposed
    assert set(re.findall(r"gateway_[a-z_]+", PAGE)) == exposed
    assert json.loads((ROOT / "deploy" / "grafana" / "dashboard.json").read_text())["panels"]


def test_audit_fields():
    assert all(f"`{name}`" in PAGE for name in summary(Record()))
