"""A tool loop and a structured answer with OpenAI's SDK, over Responses.

pip install openai email-validator
"""

import json
import os
from dataclasses import asdict

import shop
from openai import OpenAI, pydantic_function_tool
from pydantic import BaseModel, EmailStr

BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8787/v1")


class Lookup(BaseModel):
    """Look a customer up in the CRM."""

    customer_id: int
    email: EmailStr
    token: shop.CrmToken


def main() -> None:
    options = shop.options("gpt-5.5")
    request = {
        "model": options.model,
        "instructions": shop.ASSISTANT,
        "input": shop.REQUEST,
        "tools": [pydantic_function_tool(Lookup, name="crm_lookup")],
        "text_format": shop.Decision,
    }
    with OpenAI(base_url=BASE_URL) as client:
        while True:
            if options.stream:
                with client.responses.stream(**request) as stream:
                    response = stream.get_final_response()
            else:
                response = client.responses.parse(**request)
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                break
            request |= {"previous_response_id": response.id, "input": list(map(run, calls))}
    print(response.output_parsed.model_dump_json())


def run(call) -> dict:
    account = shop.find_account(**call.parsed_arguments.model_dump())
    output = json.dumps(asdict(account))
    return {"type": "function_call_output", "call_id": call.call_id, "output": output}


if __name__ == "__main__":
    main()
