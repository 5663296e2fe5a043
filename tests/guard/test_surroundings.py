import re
from random import Random

from gateway.inbound.surroundings import Surroundings

PIECES = (
    r"""href src url www tel a b.com x1 _ = " ' ( ) [ ] { } < > : :// / . , \ \n ]( ]: é {"a":"""
)


def test_a_run_of_words_counts_as_the_same_words_apart():
    """Words with tabs between them are read one by one."""
    random, pieces = Random(1), [*PIECES.split(), *" " * 14, "\n"]
    for _ in range(3000):
        together, apart = Surroundings(), Surroundings()
        for _ in range(3):
            text = "".join(random.choices(pieces, k=random.randint(0, 10)))
            together.advance(text)
            apart.advance(re.sub(r"(?<=[\w,]) ", "\t", text))
            for question in ("in_link", "between_strings"):
                assert getattr(together, question) == getattr(apart, question), text
