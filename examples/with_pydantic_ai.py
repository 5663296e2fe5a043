"""The refund workflow in Pydantic AI: three agents, a hand-off and a structured answer.

pip install 'pydantic-ai-slim[openai]' email-validator
"""

import asyncio
import os

import shop
from pydantic import BaseModel, EmailStr
from pydantic_ai import Agent, FunctionToolCallEvent, ToolOutput
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8787/v1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


class Case(BaseModel):
    """Hand the case to the reviewer."""

    summary: str


extractor = Agent(instructions=shop.EXTRACTOR)
crm_agent = Agent(
    instructions=shop.CRM_AGENT, output_type=ToolOutput(Case, name="transfer_to_reviewer")
)
# The answer arrives as a call to `final_result`, which the policy marks `unbound: reveal`.
reviewer = Agent(instructions=shop.REVIEWER, output_type=shop.Decision)


@crm_agent.tool_plain
def crm_lookup(customer_id: int, email: EmailStr, token: shop.CrmToken) -> shop.Account:
    """Look a customer up in the CRM."""
    return shop.find_account(customer_id, email, token)


async def show_progress(_context, events) -> None:
    async for event in events:
        if isinstance(event, FunctionToolCallEvent):
            print("Calling:", event.part.tool_name)


async def main() -> None:
    options = shop.options("gpt-5.5", either_api=True)
    api = OpenAIChatModel if options.chat else OpenAIResponsesModel
    async with api(options.model, provider=OpenAIProvider(base_url=BASE_URL)) as model:
        how = {"model": model, "event_stream_handler": show_progress if options.stream else None}
        summary = await extractor.run(shop.REQUEST, **how)
        case = await crm_agent.run(
            "Now check the customer.", message_history=summary.all_messages(), **how
        )
        print("Handed over:", case.output.summary)
        decision = await reviewer.run(
            case.output.summary, message_history=case.all_messages(), **how
        )
    print(decision.output.model_dump_json())


if __name__ == "__main__":
    asyncio.run(main())
