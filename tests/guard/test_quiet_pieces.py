"""The short cut for a stream's plain words releases just what the long way does."""

from random import Random

from gateway.finding.scanner import Scanner
from gateway.inbound.channel import Channel
from tests.support.guarding import Guarded

POLICY = "classes: {secret: {values: [Blue Falcon, nightjar], fields: [secret], mode: token}}"
WORDS = (
    "Blue Falcon nightjar ightjar Elm Street the word password password: pass is Bearer token: "
    "hunterTwoX correctHorseBattery AKIAQWERTYUIOPASDFGH dead:beef:: 你好 ， 786"
).split()
ODD = r"\n \ \\ \u0020 \x70ass %20 % %3A &amp; &#58; &nbsp; – ： \" ' = /".split()
GAPS = [" ", " ", " ", " ", "", "\n", "\xa0", "\u200b", "\u200b ", "\u3000"]


def test_each_piece_gives_the_same(monkeypatch):
    guarded, random = Guarded(POLICY), Random(1)
    guarded.shown('{"secret": "786 Elm Street"}')

    def released(pieces):
        channel = Channel(guarded.context)
        return [*map(channel.feed, pieces), channel.close()]

    def piece():
        return random.choice(WORDS if random.random() < 0.8 else ODD) + random.choice(GAPS)

    replies = [[piece() for _ in range(random.randint(2, 12))] for _ in range(600)]
    quickly = list(map(released, replies))
    monkeypatch.setattr(Scanner, "is_quiet", lambda *_: False)
    for pieces, got in zip(replies, quickly, strict=True):
        assert got == released(pieces), pieces
