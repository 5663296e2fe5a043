"""The tool runner and a structured answer with Anthropic's SDK.

pip install anthropic email-validator
"""

import json
import os
from dataclasses import asdict

import shop
from anthropic import Anthropic, beta_tool
from pydantic import EmailStr

BASE_URL = os.environ.get("ANTHROPIC_BASE_URL", "http://127.0.0.1:8787")


@beta_tool
def crm_lookup(customer_id: int, email: EmailStr, token: shop.CrmToken) -> str:
    """Look a customer up in the CRM."""
    return json.dumps(asdict(shop.find_account(customer_id, email, token)))


def main() -> None:
    options = shop.options("claude-sonnet-4-6")
    with Anthropic(base_url=BASE_URL) as client:
        runner = client.beta.messages.tool_runner(
            model=options.model,
            max_tokens=1024,
            system=shop.ASSISTANT,
            messages=[{"role": "user", "content": shop.REQUEST}],
            tools=[crm_lookup],
            output_format=shop.Decision,
            stream=options.stream,
        )
        print(runner.until_done().parsed_output.model_dump_json())


if __name__ == "__main__":
    main()
