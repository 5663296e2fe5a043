import pytest

from tests.support import bedrock

POLICY = """
classes:
  secret: {fields: [crmToken], mode: token}
  name: {fields: [firstName], mode: token, reveal: true}
tools:
  crm_lookup:
    bindings: {token: secret}
"""


@pytest.fixture(autouse=True)
def _credentials(monkeypatch):
    bedrock.use_test_credentials(monkeypatch)


@pytest.fixture
def signing(start, provider):
    """`await signing(more_policy)` gives a gateway that signs, before a mock that checks."""
    provider.gate = bedrock.check_signature
    provider.answer = bedrock.answering(bedrock.reply("ok"))
    return lambda more="": start(POLICY + more + bedrock.upstreams(provider))


@pytest.fixture
async def gateway(signing):
    return await signing()
