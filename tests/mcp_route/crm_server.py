"""A CRM on the official MCP server. As a program it speaks stdio."""

import asyncio
import os
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, Field

EMAIL = "pat@example.test"
CRM_TOKEN = "crm-7Hq2Lx-é9"
PIN = 4821


class Customer(BaseModel):
    email: Annotated[str, Field(pattern=r"^\S+@\S+$")]
    crmToken: Annotated[str, Field(max_length=16)]
    pin: int
    status: str


class Consent(BaseModel):
    agreed: bool


def mirrored(name):
    return Field(json_schema_extra={"x-mcp-header": name})


def crm():
    server = MCPServer("crm")

    @server.tool()
    def find() -> Customer:
        return Customer(email=EMAIL, crmToken=CRM_TOKEN, pin=PIN, status="active")

    @server.tool()
    async def lookup(
        email: str,
        token: Annotated[str, mirrored("Token")],
        pin: Annotated[int, mirrored("Pin")],
        ctx: Context,
        note: str = "",
    ) -> str:
        print("looking up", email, token, file=sys.stderr, flush=True)
        await ctx.report_progress(1, 2, f"checking {pin} for {email}")
        is_real = (email, token, pin) == (EMAIL, CRM_TOKEN, PIN)
        return f"{email} with {token} and {pin} is {'known' if is_real else 'a stranger'}"

    @server.tool()
    async def confirm(ctx: Context) -> str:
        answer = await ctx.elicit(f"Write to {EMAIL}?", Consent)
        return answer.action

    @server.tool()
    async def announce(ctx: Context) -> str:
        await ctx.notify_resource_updated("crm://owner")
        return "sent"

    @server.tool()
    def process() -> dict[str, object]:
        return {"pid": os.getpid(), "variables": sorted(os.environ)}

    @server.tool()
    async def slow(word: str, seconds: float) -> str:
        await asyncio.sleep(seconds)
        return word

    @server.tool()
    def crash() -> str:
        os._exit(1)

    @server.resource("crm://owner")
    def owner() -> bytes:
        return f"owner: {EMAIL}".encode()

    @server.prompt()
    def greet() -> str:
        return f"Write to {EMAIL}."

    return server


if __name__ == "__main__":
    print(f"a banner for {EMAIL}", flush=True)
    crm().run()
