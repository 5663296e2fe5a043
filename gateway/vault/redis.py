"""The store that replicas share: a stream for each session, and one script call for each step."""

import asyncio
import math
import secrets
import ssl
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from gateway.vault.roll_call import ABSENT_SECONDS, Roll, RollCall
from gateway.vault.store import PAGE, Batch, OtherKeyRing, Page, StoreError, Unreachable

T = TypeVar("T")

WAIT_SECONDS = 3.0
_RING = b"gateway:key_ring"
_SESSION = b"gateway:session:"
_ERA, _PRESENT, _RESTORING = b"gateway:era", b"gateway:present", b"gateway:restoring"
_REWRITTEN = b"gateway:rewritten"
_FAREWELL_SECONDS = 0.5

# The first line makes a replica refuse a script, so that no stale copy is read after a failover.
_KEY_RING = """#!lua flags=allow-oom
local ring = redis.call('GET', KEYS[1])
if ring and ring ~= ARGV[2] then return ring end
redis.call('SET', KEYS[1], ARGV[1])
return ARGV[1]
"""
# A restart or a failover may lose the last writes and keep the rest. It changes the history's id.
_CURRENT_ERA = """
local history = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)') or ''
local era = redis.call('GET', KEYS[2])
if not era or string.sub(era, 1, #history) ~= history then era = '' end
"""
_READ = f"""#!lua flags=allow-oom{_CURRENT_ERA}
local page = {{0, era}}
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', {PAGE + 1})) do
  if entry[1] == ARGV[1] then page[1] = 1 else page[#page + 1] = {{entry[1], entry[2][2]}} end
end
return page
"""
_WRITING = """
if redis.call('GET', KEYS[2]) ~= ARGV[1] then return false end
local function add(sealed, expires)
  local id = redis.call('XADD', KEYS[1], '*', 'sealed', sealed, 'expires', expires)
  if redis.call('EXPIRETIME', KEYS[1]) < tonumber(expires) then
    redis.call('EXPIREAT', KEYS[1], expires)
  end
  return id
end
"""
_APPEND = f"""#!lua{_WRITING}
local id = add(ARGV[2], ARGV[3])
for _ = 1, 4 do
  local oldest = redis.call('XRANGE', KEYS[1], '-', '(' .. id, 'COUNT', 1)[1]
  if not oldest or tonumber(oldest[2][4]) > tonumber(redis.call('TIME')[1]) then break end
  redis.call('XDEL', KEYS[1], oldest[1])
end
return id
"""
# Allowed on a full server, because erasing and compacting are what make room.
_REWRITE = f"""#!lua flags=allow-oom{_WRITING}
local rest = {{}}
if ARGV[2] ~= '' then
  rest = redis.call('XRANGE', KEYS[1], ARGV[2], '+')
  if not rest[1] or rest[1][1] ~= ARGV[2] then return 0 end
end
redis.call('XTRIM', KEYS[1], 'MAXLEN', 0)
redis.call('XADD', KEYS[3], 'MAXLEN', '~', 10000, '*', 'session', KEYS[1])
for i = 3, #ARGV, 2 do add(ARGV[i], ARGV[i + 1]) end
for i = 2, #rest do add(rest[i][2][2], rest[i][2][4]) end
return 1
"""
_ROLL_CALL = f"""#!lua flags=allow-oom{_CURRENT_ERA}
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
if era == '' then
  era = history .. ARGV[1] .. ':' .. now
  redis.call('SET', KEYS[2], era)
  redis.call('DEL', KEYS[3], KEYS[4])
end
redis.call('ZADD', KEYS[3], now, ARGV[1])
if era == ARGV[2] or ARGV[2] == '' then redis.call('ZREM', KEYS[4], ARGV[1])
else redis.call('ZADD', KEYS[4], now, ARGV[1]) end
for i = 3, 4 do redis.call('ZREMRANGEBYSCORE', KEYS[i], 0, now - ARGV[4]) end
local rewritten = redis.call('XRANGE', KEYS[1], '(' .. (ARGV[3] == '' and now or ARGV[3]), '+')
return {{era, now, redis.call('ZCARD', KEYS[3]), redis.call('ZCARD', KEYS[4]), rewritten}}
"""
_WRITABLE = "#!lua\nreturn 1"

_AWAY = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError)
# A library's or a server's own words may quote the URL or a command, so they are never shown.
_REASONS: dict[type[Exception], str] = {
    exceptions.AuthenticationError: "Redis did not accept the user name and password",
    exceptions.NoPermissionError: "the Redis user lacks a permission that is needed",
    exceptions.OutOfMemoryError: "Redis is out of memory",
    exceptions.ReadOnlyError: "the Redis server is a replica, and the primary is needed",
    exceptions.BusyLoadingError: "Redis is loading its data",
    exceptions.TimeoutError: "Redis did not answer in time",
    exceptions.ResponseError: "Redis refused a command; it must be a healthy primary of Redis 7"
    " or Valkey, not in cluster mode",
    exceptions.RedisError: "Redis cannot be reached, or its certificate is not trusted",
}


class RedisStore:
    def __init__(self, url: str) -> None:
        # As for upstreams: Python 3.13 would refuse the authority that `openssl req -x509` makes.
        is_tls = url.startswith("rediss://")
        tls = {"ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT]} if is_tls else {}
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=64,
                timeout=WAIT_SECONDS,
                socket_timeout=WAIT_SECONDS,
                socket_connect_timeout=WAIT_SECONDS,
                # An idle connection may have been closed. Every step is safe to repeat.
                retry=Retry(NoBackoff(), 1, (exceptions.ConnectionError,)),
                **tls,
            )
            pool.make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, exceptions.RedisError):
            raise StoreError(
                "the URL is not of the form redis://user:password@host:port/database, with any"
                " special character of the password percent-encoded"
            ) from None
        self._redis = Redis.from_pool(pool)
        self._key_ring, self._read, self._append, self._rewrite, self._writable = map(
            self._redis.register_script, (_KEY_RING, _READ, _APPEND, _REWRITE, _WRITABLE)
        )
        self._roll = self._redis.register_script(_ROLL_CALL)
        self._name = secrets.token_hex(8)
        self._heard_up_to = b""
        self.roll_call = RollCall(self._answer_roll)

    async def key_ring(self, proposed: bytes, replacing: bytes = b"") -> bytes:
        await self._refuse_eviction()
        return bytes(await self._ask(self._key_ring([_RING], [proposed, replacing])))

    async def read(self, session_id: bytes, after: int) -> Page:
        reading = self._read([_key(session_id), _ERA], [_entry_id(after)])
        found, era, *entries = await self._ask(reading)
        self.roll_call.note(era)
        batches = [(_number(entry_id), sealed) for entry_id, sealed in entries[:PAGE]]
        return Page(bool(found) or not after, batches)

    async def append(self, session_id: bytes, batch: Batch, ring: bytes) -> int:
        return _number(await self._write(self._append, session_id, ring, *_fields(batch)))

    async def rewrite(
        self, session_id: bytes, up_to: int | None, batches: list[Batch], ring: bytes
    ) -> bool:
        last = "" if up_to is None else _entry_id(up_to)
        fields = [field for batch in batches for field in _fields(batch)]
        return bool(await self._write(self._rewrite, session_id, ring, last, *fields))

    async def session_ids(self) -> list[bytes]:
        async def scan() -> set[bytes]:
            return {key async for key in self._redis.scan_iter(_SESSION + b"*", 1000)}

        return [_session_id(key) for key in await self._ask(scan())]

    async def sweep(self, now: float) -> None:
        """Redis drops an idle session by itself, and each append drops expired batches."""

    async def sync(self) -> None:
        """That is up to the server's `appendfsync`."""

    async def report_loss(self) -> None:
        await self._ask(self._redis.delete(_ERA))
        self.roll_call.note(b"")

    async def check(self) -> None:
        await asyncio.gather(self._refuse_eviction(), self._ask(self._writable()))

    async def close(self) -> None:
        await self.roll_call.stop()
        with suppress(exceptions.RedisError, TimeoutError):  # or the others would wait for it
            async with asyncio.timeout(_FAREWELL_SECONDS):
                for roll in (_PRESENT, _RESTORING) if self._heard_up_to else ():
                    await self._redis.zrem(roll, self._name)
        await self._redis.aclose()

    async def _answer_roll(self, restored: bytes) -> Roll:
        keys = [_REWRITTEN, _ERA, _PRESENT, _RESTORING]
        arguments = self._name, restored, self._heard_up_to, int(ABSENT_SECONDS * 1000)
        era, now, present, restoring, entries = await self._ask(self._roll(keys, arguments))
        self._heard_up_to = entries[-1][0] if entries else self._heard_up_to or b"%d-0" % (now - 1)
        age = (now - int(era.rpartition(b":")[2])) / 1000
        return Roll(era, age, present, restoring, [_session_id(key) for _, (_, key) in entries])

    async def _refuse_eviction(self) -> None:
        """Asked through INFO, because hosted servers disable CONFIG."""
        memory = await self._ask(self._redis.info("memory"))
        if memory.get("maxmemory_policy") != "noeviction":
            raise StoreError(
                "Redis may evict keys, which would lose values. Set `maxmemory-policy noeviction`"
            )

    async def _write(self, script: Any, session_id: bytes, *arguments: object) -> Any:
        answer = await self._ask(script([_key(session_id), _RING, _REWRITTEN], arguments))
        if answer is None:
            raise OtherKeyRing
        return answer

    async def _ask(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except exceptions.RedisError as error:
            if isinstance(error, exceptions.ReadOnlyError):
                # Connecting again finds the new primary behind the same name.
                await self._redis.connection_pool.disconnect(inuse_connections=False)
            reason = next(text for kind, text in _REASONS.items() if isinstance(error, kind))
            raise (Unreachable if isinstance(error, _AWAY) else StoreError)(reason) from None


def _key(session_id: bytes) -> bytes:
    return _SESSION + session_id.hex().encode()


def _session_id(key: bytes) -> bytes:
    return bytes.fromhex(key.removeprefix(_SESSION).decode())


def _fields(batch: Batch) -> tuple[bytes, int]:
    return batch.sealed, math.ceil(batch.expires)


def _number(entry_id: bytes) -> int:
    """An entry's id starts with the server's clock, so numbers grow even across a flush."""
    milliseconds, sequence = entry_id.split(b"-")
    return int(milliseconds) << 64 | int(sequence)


def _entry_id(number: int) -> str:
    return "{}-{}".format(*divmod(number, 1 << 64))
