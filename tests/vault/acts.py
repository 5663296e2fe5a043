"""What a request does to a vault."""

from gateway.core.values import TO_SEARCH, Plaintext, Reach


async def learn(vault, *texts, name=None):
    """The token id of the last text."""
    session = await vault.session("caller", name)
    ids = [session.hold(Plaintext("secret", text), Reach.SESSION)[0] for text in texts]
    await vault.commit(session)
    return ids[-1]


async def restored(vault, token_id, name=None):
    value = (await vault.session("caller", name)).value_of(token_id)
    return value and value.text(TO_SEARCH)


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
