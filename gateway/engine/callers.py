"""Whose sessions a key works in. The server and the library name callers alike."""

import hmac

from gateway.policy.model import Policy
from gateway.text.exact_json import utf8

LOCAL = "local"
LONGEST_SESSION_ID = 256


def clients_with(keys: list[str], policy: Policy) -> list[str]:
    return [
        name
        for name, client in policy.clients.items()
        for key in keys
        if client.key and hmac.compare_digest(utf8(key), utf8(client.key))
    ]


def caller_of_client(policy: Policy, name: str) -> str:
    return f"client:{policy.clients[name].sessions_of or name}"


def caller_of_keys(policy: Policy, keys: list[str]) -> str:
    """Where the policy has no `clients`. The keys are in order."""
    return LOCAL if policy.single_user or not keys else "key:" + "\n".join(keys)
