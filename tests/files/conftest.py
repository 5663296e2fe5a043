from contextlib import AsyncExitStack

import pytest

from tests.support.harness import API_KEY
from tests.support.storage import Storage


@pytest.fixture
def storage(provider):
    return Storage(provider)


@pytest.fixture
async def sdk():
    """`sdk(vendor, gateway, key, session)` gives that vendor's asynchronous client."""
    async with AsyncExitStack() as stack:

        def make(vendor, gateway, key=API_KEY, session=None):
            url = gateway.url + (f"/s/{session}" if session else "")
            if vendor == "gemini":
                from google import genai

                client = genai.Client(api_key=key, http_options={"base_url": url})
                stack.callback(client.close)
                stack.push_async_callback(client.aio.aclose)
                return client.aio
            module = __import__(vendor)
            kind = module.AsyncOpenAI if vendor == "openai" else module.AsyncAnthropic
            url += "/v1" if vendor == "openai" else ""
            plain = module.DefaultAsyncHttpxClient(verify=False)
            client = kind(base_url=url, api_key=key, max_retries=0, http_client=plain)
            stack.push_async_callback(client.close)
            return client

        yield make
