"""The engine without the server: protect data, bind a call and reveal a text, in your process."""

import asyncio
import json
import os
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from threading import Thread
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from gateway.core.context import Context
from gateway.core.tally import Tally
from gateway.core.values import SESSION
from gateway.engine import callers, data
from gateway.engine.teams import Teams
from gateway.errors import Refusal, SetupError
from gateway.inbound.reply import ReplyGuard
from gateway.inbound.verdict import CallRefused
from gateway.policy.load import load_policy
from gateway.text.exact_json import Json, dump, parse
from gateway.vault.opening import VaultSettings
from gateway.vault.store import StoreError
from gateway.vault.vault import Vault

__all__ = ["CallRefused", "Gateway", "Session"]

T = TypeVar("T")
FilePath = str | os.PathLike[str]

_SWEEP_SECONDS = 300
_RECENT_CALLS = 32


class Gateway:
    """A policy and an open vault. Threads may share it. Close it, or use it in `with`."""

    def __init__(
        self,
        policy: FilePath | None = None,
        *,
        data_dir: FilePath,
        vault: str | None = None,
        key_file: FilePath | None = None,
    ) -> None:
        """`policy` is a file or a preset. The rest, and GATEWAY_KEY, are as for `gateway serve`."""
        settings = VaultSettings(
            data_dir=Path(data_dir).expanduser(),
            vault=vault,
            key_file=Path(key_file) if key_file else None,
            master_key=os.environ.get("GATEWAY_KEY", "").strip() or None,
            next_key=os.environ.get("GATEWAY_NEXT_KEY", "").strip() or None,
        )
        rules = load_policy(None if policy is None else os.fspath(policy))
        settings.prepare()
        self._teams = Teams(rules, list(settings.master_keys()()))
        self._policy = rules
        # The vault is asynchronous. With a loop of its own, it serves threads and other loops.
        self._stack = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="gateway-vault", daemon=True)
        self._thread.start()
        try:
            self._vault = self._wait_for(self._open(settings))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def session(
        self, name: str, *, api_key: str | None = None, node: str | None = None
    ) -> "Session":
        """With `api_key`, the session that a server on the same vault has for that key."""
        if not 0 < len(name) <= callers.LONGEST_SESSION_ID:
            raise ValueError(f"A session's name has 1 to {callers.LONGEST_SESSION_ID} characters.")
        policy, keys = self._policy, [api_key] if api_key else []
        caller, guard = callers.caller_of_keys(policy, keys), self._teams.default.whole
        may_reveal: tuple[str, ...] = ()
        if keys and policy.clients:
            if len(names := callers.clients_with(keys, policy)) != 1:
                raise SetupError("`api_key` is not the key of one of the policy's `clients`.")
            client, caller = policy.clients[names[0]], callers.caller_of_client(policy, names[0])
            guard = self._teams.of(names[0]).whole
            node, may_reveal = client.node or node, client.can_reveal

        def within(step: Callable[[Context], T]) -> T:
            held = self._wait_for(self._vault.session(caller, None if name == "-" else name))
            result = step(guard.context(held, Tally(), node))
            if held.unsaved or held.due:  # no history will bring these values again
                self._wait_for(self._vault.commit(held, durable=True))
            return result

        return Session(within, guard.scanner.revealed_classes.union(may_reveal))

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait_for(self._stack.aclose())
            self._wait_for(self._loop.shutdown_default_executor())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _open(self, settings: VaultSettings) -> Vault:
        vault = await self._stack.enter_async_context(settings.opened(self._policy.expire_days))
        self._stack.callback(asyncio.create_task(_sweep(vault)).cancel)
        return vault

    def _wait_for(self, step: Coroutine[Any, Any, T]) -> T:
        if not self._thread.is_alive():  # closed, or in a process that was forked since
            step.close()
            raise SetupError("This Gateway is closed, or was opened by another process.")
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()


class Session:
    """One conversation or one run. `Gateway.session` makes it."""

    def __init__(
        self, within: Callable[[Callable[[Context], Any]], Any], reveals: frozenset[str]
    ) -> None:
        self._within = within
        self._reveals = reveals
        self._given: deque[tuple[str, list[str]]] = deque(maxlen=_RECENT_CALLS)

    def protect(self, value: T, *, tool: str = "") -> T:
        """A text or JSON as a model, a trace or a log may see it.

        For a tool's result, name the `tool`: its `result` rules then apply.
        """
        given = _as_json(value)

        def step(context: Context) -> Json:
            recent = [
                (name, context.session.value_of(i)) for name, ids in [*self._given] for i in ids
            ]
            echoes = (v for name, v in recent if v and (name == tool or v.reach >= SESSION))
            return data.protected_items(replace(context, echoes=(*echoes,)), [given], tool)[0][0]

        shown: T = json.loads(dump(self._within(step)))
        return shown

    def bind(self, tool: str, arguments: T) -> T:
        """The model's arguments with real values where the policy binds them.

        They are an object, its JSON, or a raw-text tool's input. Raises `CallRefused`.
        """
        written = _as_json(arguments)

        def step(context: Context) -> Json:
            guard = ReplyGuard(data.expecting_any_stand_in(context, written))
            is_json = isinstance(written, str) and written.lstrip().startswith("{")
            delivered = data.bound(guard, tool, written, is_json=is_json)
            if (call := guard.decisions[0]).decision.approvals:
                message = (
                    f"The gateway refused a call to `{call.record.tool}`: its binding has an"
                    " `approval`, which only a running gateway asks for."
                )
                raise CallRefused(message, call.call, call.record, ask_again=False)
            self._given.append((tool, guard.given))
            return delivered

        bound: T = json.loads(dump(self._within(step)))
        return bound

    def reveal(self, text: str) -> str:
        """With the tokens restored of classes that have `reveal`, or are in `can_reveal`."""
        return str(self._within(lambda context: data.revealed(context, text, self._reveals)))


def _as_json(value: object) -> Json:
    try:
        return parse(json.dumps(value))
    except (TypeError, ValueError, RecursionError):
        message = (
            "This is not JSON that can be inspected. Give text, numbers, lists and dicts: for a"
            " Pydantic model, `model_dump(mode='json')`."
        )
        raise Refusal("unscannable_content", message) from None


async def _sweep(vault: Vault) -> None:
    while True:
        with suppress(StoreError):  # the next use of the vault reports it
            await vault.sweep()
        await asyncio.sleep(_SWEEP_SECONDS)
