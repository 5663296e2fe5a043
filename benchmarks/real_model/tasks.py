"""The tasks: a request each, and the call that answers it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).parent
POLICY = FOLDER / "policy.yaml"
SETS = ("held_out", "tuning")

Json = Any


@dataclass(frozen=True)
class Task:
    kind: str
    messages: list[Json]
    tools: list[Json]
    call: str
    want: dict[str, Json]
    within: dict[str, str]

    def is_done_by(self, calls: list[Json]) -> bool:
        """One call, with the right values. A number may come as its digits in a string."""
        if len(calls) != 1 or calls[0]["name"] != self.call:
            return False
        try:
            given = {key: str(value) for key, value in json.loads(calls[0]["arguments"]).items()}
        except (ValueError, AttributeError):
            return False
        return all(given.get(key) == str(value) for key, value in self.want.items()) and all(
            value in given.get(key, "") for key, value in self.within.items()
        )


def load(name: str) -> list[Task]:
    """Tasks that share their tools come together, so that a server's prompt cache serves them."""
    groups = yaml.safe_load((FOLDER / f"{name}.yaml").read_text(encoding="utf-8"))
    return [
        Task(
            kind=group["kind"],
            messages=list(_messages(task)),
            tools=[_tool(name, **tool) for name, tool in group["tools"].items()],
            call=task.get("call") or next(iter(group["tools"])),
            want=task.get("want", {}),
            within=task.get("within", {}),
        )
        for group in groups
        for task in group["tasks"]
    ]


def _tool(name: str, /, about: str, **types: str) -> Json:
    properties = {argument: {"type": type_} for argument, type_ in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    function = {"name": name, "description": about, "parameters": parameters}
    return {"type": "function", "function": function}


def _messages(task: Json) -> Iterator[Json]:
    yield {"role": "user", "content": task["say"]}
    for name, arguments in task.get("after", {}).items():
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": "call00001", "type": "function", "function": function}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        result = task["result"]
        content = result if isinstance(result, str) else json.dumps(result)
        yield {"role": "tool", "tool_call_id": call["id"], "content": content}
