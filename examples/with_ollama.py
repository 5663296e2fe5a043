"""A tool loop over Chat Completions, for Ollama, vLLM or any server that speaks it.

pip install openai email-validator
gateway serve --policy refund --upstream http://127.0.0.1:11434/v1    # vLLM: port 8000
"""

import json
import os
from dataclasses import asdict

import shop
from openai import OpenAI

BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8787/v1")
CRM_LOOKUP = {
    "name": "crm_lookup",
    "description": "Look a customer up in the CRM.",
    "parameters": {
        "type": "object",
        "properties": {
            "customer_id": {"type": "integer"},
            "email": {"type": "string"},
            "token": {"type": "string"},
        },
        "required": ["customer_id", "email", "token"],
    },
}


def main() -> None:
    options = shop.options("qwen3")
    messages = [
        {"role": "system", "content": shop.ASSISTANT},
        {"role": "user", "content": shop.REQUEST},
    ]
    request = {"model": options.model, "tools": [{"type": "function", "function": CRM_LOOKUP}]}
    # The SDK insists on a key. Ollama ignores it.
    with OpenAI(base_url=BASE_URL, api_key=os.environ.get("VLLM_API_KEY", "unused")) as client:
        while True:
            if options.stream:
                with client.chat.completions.stream(messages=messages, **request) as stream:
                    completion = stream.get_final_completion()
            else:
                completion = client.chat.completions.create(messages=messages, **request)
            message = completion.choices[0].message
            if not message.tool_calls:
                break
            messages += [message, *map(run, message.tool_calls)]
    print(message.content)


def run(call) -> dict:
    account = shop.find_account(**json.loads(call.function.arguments))
    return {"role": "tool", "tool_call_id": call.id, "content": json.dumps(asdict(account))}


if __name__ == "__main__":
    main()
