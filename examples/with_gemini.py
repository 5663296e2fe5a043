"""Automatic function calling, then a structured answer, in a chat with Google's SDK.

pip install google-genai email-validator
"""

import os
from dataclasses import asdict

import shop
from google import genai

BASE_URL = os.environ.get("GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:8787")


def crm_lookup(customer_id: int, email: str, token: str) -> dict:
    """Look a customer up in the CRM."""
    return asdict(shop.find_account(customer_id, email, token))


def main() -> None:
    options = shop.options("gemini-flash-latest")
    with genai.Client(http_options={"base_url": BASE_URL}) as client:
        chat = client.chats.create(model=options.model)

        def ask(message: str, **config) -> str:
            if options.stream:
                return "".join(c.text or "" for c in chat.send_message_stream(message, config))
            return chat.send_message(message, config).text

        print(ask(shop.REQUEST, system_instruction=shop.ASSISTANT, tools=[crm_lookup]))
        answer = ask(
            shop.REVIEWER, response_mime_type="application/json", response_schema=shop.Decision
        )
    print(shop.Decision.model_validate_json(answer).model_dump_json())


if __name__ == "__main__":
    main()
