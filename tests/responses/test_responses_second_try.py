from tests.support import responses as r
from tests.support.values import POLICY, SECRET


async def test_a_second_try_sends_no_value_that_the_model_wrote(start, provider, stream):
    gateway = await start(POLICY)
    first = [r.message(f"It is {SECRET}."), r.call("crm_lookup", {"token": "[[p:secret:abc]]"})]
    provider.answer = r.answering(
        lambda _: first if len(provider.seen) == 1 else [r.message("No.")]
    )
    got = await gateway.post({"input": "hi", "stream": stream}, r.PATH)
    assert len(provider.seen) == 2 or b"tool_call_refused" in got.body
    assert SECRET not in provider.everything
