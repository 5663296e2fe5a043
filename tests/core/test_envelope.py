"""Declared fields and listed values in the path, the query and the headers."""

from tests.support import chat
from tests.support.harness import error_of

POLICY = "classes: {crm: {fields: [crmToken], values: [Falcon, Chat], mode: token}}"
BODY = {"model": "m", "messages": [chat.user("Is crm-7Hq2Lx right?")]}


async def test_a_field_in_a_header_or_the_query_is_declared(start, provider):
    for place in (
        {"headers": {"X-Crm-Token": "crm-7Hq2Lx"}},
        {"headers": {"crm_token": "crm-7Hq2Lx"}},
        {"headers": {"X-Meta": '{"crmToken": "crm-7Hq2Lx"}'}},
        {"headers": {"Baggage": "a=1,crmToken=crm-7Hq2Lx"}},
        {"path": "/v1/chat/completions?crmToken=crm-7Hq2Lx"},
        {"path": "/v1/chat/completions?filter=crmToken%3Dcrm-7Hq2Lx"},
    ):
        assert (await (await start(POLICY)).post(BODY, **place)).status == 200
        assert "7Hq2Lx" not in provider.last.everything


async def test_a_listed_word_in_the_path_is_refused_unless_it_is_the_routes_own(start, provider):
    gateway = await start(POLICY)
    refused = await gateway.post(BODY, "/openai/deployments/Falcon/chat/completions")
    assert "path holds a sensitive value" in error_of(refused)["message"]
    assert (await gateway.post(BODY)).status == 200
    assert "Falcon" not in provider.everything
