"""What a reply leaves in the session, for reading the request that sends it back."""

from gateway.core.memos import Memo

SIGNED = Memo[bool]("signed")
"""By text: signed reasoning whose values the model made up."""
CALL = Memo[str]("call")
"""By call id: its tools, one a line, for a result that comes without its call."""
GIVEN = Memo[list[str]]("given")
"""By call id: the ids of the values that it delivered."""
QUERIES = Memo[list[str]]("queries")
"""By call id: the SQL in it, which says what the columns of its result are."""
