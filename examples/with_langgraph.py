"""The refund workflow in LangGraph: three nodes, a hand-off and a structured answer.

pip install langgraph langchain langchain-openai email-validator
"""

import os

import langsmith
import shop
from langchain.agents import create_agent
from langchain.messages import HumanMessage, SystemMessage, ToolMessage
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from langsmith.utils import tracing_is_enabled
from pydantic import EmailStr

from gateway.client import Session
from gateway.tracing import langsmith_client

BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8787/v1")


class Refund(MessagesState):
    decision: shop.Decision


@tool
def crm_lookup(customer_id: int, email: EmailStr, token: shop.CrmToken) -> shop.Account:
    """Look a customer up in the CRM."""
    return shop.find_account(customer_id, email, token)


@tool
def transfer_to_reviewer(summary: str, runtime: ToolRuntime) -> Command:
    """Hand the case to the reviewer."""
    print("Handed over:", summary)
    messages = [*runtime.state["messages"], ToolMessage("Done.", tool_call_id=runtime.tool_call_id)]
    return Command(goto="reviewer", graph=Command.PARENT, update={"messages": messages})


def workflow(model: ChatOpenAI):
    def extractor(state: Refund):
        summary = model.invoke([SystemMessage(shop.EXTRACTOR), *state["messages"]])
        return {"messages": [summary, HumanMessage("Now check the customer.")]}

    def reviewer(state: Refund):
        deciding = model.with_structured_output(shop.Decision)
        return {"decision": deciding.invoke([SystemMessage(shop.REVIEWER), *state["messages"]])}

    tools = [crm_lookup, transfer_to_reviewer]
    graph = StateGraph(Refund)
    graph.add_node(extractor)
    graph.add_node("crm_agent", create_agent(model, tools, system_prompt=shop.CRM_AGENT))
    graph.add_node(reviewer)
    graph.add_edge(START, "extractor")
    graph.add_edge("extractor", "crm_agent")
    graph.add_edge("crm_agent", "reviewer")
    return graph.compile()


def main() -> None:
    options = shop.options("gpt-5.5", either_api=True)
    model = ChatOpenAI(
        model=options.model,
        base_url=BASE_URL,
        streaming=options.stream,
        use_responses_api=not options.chat,
    )
    if tracing_is_enabled():  # traces go around the gateway, so they are protected here
        session = Session(api_key=os.environ["OPENAI_API_KEY"], url=BASE_URL)
        langsmith.configure(client=langsmith_client(session))
    state = workflow(model).invoke({"messages": [HumanMessage(shop.REQUEST)]})
    print(state["decision"].model_dump_json())


if __name__ == "__main__":
    main()
