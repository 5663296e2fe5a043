"""What a request does to a vault."""

from gateway.core.values import Reach, Value


async def learn(vault, *texts, name=None):
    """The token id of the last text."""
    session = await vault.session("caller", name)
    ids = [session.hold(Value("secret", text, Reach.SESSION)) for text in texts]
    await vault.commit(session)
    return ids[-1]


async def restored(vault, token_id, name=None):
    value = (await vault.session("caller", name)).value_of("secret", token_id)
    return value and value.text


async def note(vault, content, subject="note"):
    session = await vault.session("caller", None)
    session.remember(session.memo_id(subject), content)
    await vault.commit(session)


async def noted(vault, subject="note"):
    session = await vault.session("caller", None)
    return session.recall(session.memo_id(subject))


async def stored(vault):
    """Every sealed batch, with its session's id."""
    found = []
    for session_id in await vault.store.session_ids():
        after = 0
        while batches := (await vault.store.read(session_id, after)).batches:
            found += [(session_id, sealed) for _, sealed in batches]
            after = batches[-1][0]
    return found


async def plaintext(vault):
    return b"\n".join(vault.keys.unseal(*batch) for batch in await stored(vault))
