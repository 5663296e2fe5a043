"""The refund workflow in the OpenAI Agents SDK: two hand-offs and a structured answer.

pip install openai-agents email-validator
"""

import asyncio
import os

import shop
from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool, handoff
from openai import AsyncOpenAI
from pydantic import BaseModel, EmailStr

BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8787/v1")


class Case(BaseModel):
    summary: str


@function_tool
def crm_lookup(customer_id: int, email: EmailStr, token: shop.CrmToken) -> shop.Account:
    """Look a customer up in the CRM."""
    return shop.find_account(customer_id, email, token)


def log_case(_context, case: Case) -> None:
    print("Handed over:", case.summary)


reviewer = Agent("reviewer", instructions=shop.REVIEWER, output_type=shop.Decision)
crm_agent = Agent("crm_agent", instructions=shop.CRM_AGENT, tools=[crm_lookup], handoffs=[reviewer])
extractor = Agent(
    "extractor",
    instructions=shop.EXTRACTOR,
    handoffs=[handoff(crm_agent, input_type=Case, on_handoff=log_case)],
)


async def main() -> None:
    options = shop.options("gpt-5.5", either_api=True)
    async with AsyncOpenAI(base_url=BASE_URL) as client:
        config = RunConfig(
            model=options.model,
            model_provider=OpenAIProvider(openai_client=client, use_responses=not options.chat),
            tracing_disabled=True,  # traces ignore base_url, and hold the real values
        )
        if options.stream:
            result = Runner.run_streamed(extractor, shop.REQUEST, run_config=config)
            async for event in result.stream_events():
                if event.type == "agent_updated_stream_event":
                    print("Now working:", event.new_agent.name)
        else:
            result = await Runner.run(extractor, shop.REQUEST, run_config=config)
    print(result.final_output.model_dump_json())


if __name__ == "__main__":
    asyncio.run(main())
