"""The CPU time of an MCP call on bodies from 1 KB to 1 MB: `python -m benchmarks.mcp_route`.

Each round has a session and addresses of its own. A tool returns a list of orders, in both of a
result's copies, and a second tool is then called with those orders, tokens and all.
"""

import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks.processes import BenchmarkError, Running, free_port, started
from benchmarks.proxies import GATEWAY, PROXIES, Site
from benchmarks.session_api import ROUNDS_BY_SIZE, print_table, state_of

POLICY = """
classes:
  customer_email: {fields: [customerEmail], mode: token}
mcp_servers:
  shop: {url: '%s', tools: {save: {bindings: {orders.customerEmail: customer_email}}}}
"""
Spent = dict[str, list[float]]


async def shop(request: web.BaseRequest) -> web.Response:
    params = json.loads(await request.content.read())["params"]
    arguments = params["arguments"]
    if params["name"] == "save":
        found: Any = {"real": sum("@" in order["customerEmail"] for order in arguments["orders"])}
    else:
        found = state_of(arguments["size"] // 2, arguments["run"])
    result = {"content": [{"type": "text", "text": json.dumps(found)}], "structuredContent": found}
    return web.json_response({"jsonrpc": "2.0", "id": 1, "result": result})


async def one_round(
    client: aiohttp.ClientSession, gateway: Running, size: int, run: str, spent: Spent
) -> None:
    async def timed(step: str, tool: str, **arguments: Any) -> Any:
        params = {"name": tool, "arguments": arguments}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        before = gateway.cpu_seconds()
        async with client.post(f"{gateway.url}/s/{run}/mcp/shop", json=call) as reply:
            body = await reply.text()
        spent[step].append(gateway.cpu_seconds() - before)
        if not reply.ok or "@" in body or "structuredContent" not in body:
            raise BenchmarkError("the gateway gave a wrong answer.")
        return json.loads(body)["result"]["structuredContent"]

    orders = (await timed("Protect a result", "find", size=size, run=run))["orders"] * 2
    if await timed("Restore arguments", "save", orders=orders) != {"real": len(orders)}:
        raise BenchmarkError("the server did not get the real values.")


async def measure(folder: Path) -> dict[int, Spent]:
    spent: dict[int, Spent] = {size: defaultdict(list) for size in ROUNDS_BY_SIZE}
    proxy, policy = PROXIES[GATEWAY], folder / "policy.yaml"
    async with RawTestServer(shop) as server, aiohttp.ClientSession() as client:
        url = f"http://127.0.0.1:{server.port}"
        policy.write_text(POLICY % url)
        site = Site(proxy.find(None) or proxy.program, url, free_port(), folder, policy, 1)
        async with started(proxy.launch(site), site.port, folder) as gateway:
            for size, rounds in ROUNDS_BY_SIZE.items():
                for number in range(rounds):
                    await one_round(client, gateway, size, f"r{size}x{number}", spent[size])
    return spent


def main() -> None:
    try:
        with TemporaryDirectory(prefix="gateway-bench-") as folder:
            spent = asyncio.run(measure(Path(folder)))
    except BenchmarkError as error:
        sys.exit(f"The benchmark stopped: {error}")
    print_table("Step", spent)


if __name__ == "__main__":
    main()
