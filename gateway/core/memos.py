"""What a session remembers besides values. A memo is encrypted, and filed under a keyed hash."""

from typing import Generic, TypeVar

from gateway.core.interfaces import Session

T = TypeVar("T")

_names: set[str] = set()


class Memo(Generic[T]):
    """One kind of memo, whose content is JSON of type `T`. Its name is in the vault's format."""

    def __init__(self, name: str) -> None:
        assert name not in _names, name
        _names.add(name)
        self._name = name

    def id(self, session: Session, *subject: str) -> str:
        return session.memo_id(self._name, *subject)

    def remember(self, session: Session, *subject: str, content: T) -> None:
        session.remember(self.id(session, *subject), content)

    def recall(self, session: Session, *subject: str, missed: list[str] | None = None) -> T | None:
        """The id of a memo that is not there is added to `missed`."""
        content: T | None = session.recall(memo_id := self.id(session, *subject))
        if content is None and missed is not None:
            missed.append(memo_id)
        return content


MADE_UP = Memo[bool]("made up")
"""By class and text: the model wrote this value itself, so the provider has it."""
SHARED_LINE = Memo[bool]("shared line")
"""By text: a line of instructions that several conversations have sent as it is."""
