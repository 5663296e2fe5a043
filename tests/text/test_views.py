import base64
from random import Random

import pytest

from gateway.text import views
from gateway.text.encoded import encoded_runs
from gateway.text.views import decoded

PIECES = [
    *r"\ \\ \n \" \u00e9 \ud83d\ude00 \\ud83d\\ude00 \xe5\xbc\xa0 %41 %25C3%25A9 %E5%BC%A0".split(),
    *"% & &amp; &amp;lt; &#233; a 9 ; é ａ \u200b \x1b[0;31m \\u001b[0m".split(),
    *[" ", "  ", "\n", "\\ "],
]


@pytest.mark.parametrize("view_of", [views.decoded, views.single_spaced, views.uncoloured])
@pytest.mark.parametrize("seed", range(10))
def test_a_long_text_reads_the_same_in_sections(monkeypatch, view_of, seed):
    text = "".join(Random(seed).choices(PIECES, k=400))

    def described():
        view = view_of(text)
        spans = [view.raw_span(at, at + 1) for at in range(len(view.text))]
        return (
            view.text,
            spans,
            list(map(view.offset_of, range(len(text)))),
            view.colours_inside_words(),
        )

    whole = described()
    monkeypatch.setattr(views, "SECTION", 1 + seed)
    assert described() == whole


@pytest.mark.parametrize("value", ["crm-7Hq2", "张三丰", "Анна", "José Ng"])
@pytest.mark.parametrize("prefix", ["", "a", "a/", "a/b"])
def test_eight_bytes_of_text_are_found_in_binary_base64(value, prefix):
    noise = Random(1).randbytes(30_000)
    run = base64.b64encode(noise + b"\0" + value.encode() + b"\0" + noise).decode()
    [(_, _, content)] = encoded_runs(f"data {prefix}{run}")
    assert value in content
    assert len(content) < len(run) // 10


def test_an_escape_that_means_nothing_can_be_blanked_where_it_stands():
    assert decoded("a\\u00adZen%20Ltd\u200b").raw_apart() == "a\0\0\0\0\0\0Zen%20Ltd\0"
    assert decoded("Zen%20Ltd").raw_apart() == "Zen%20Ltd"


def test_one_kind_of_escape_reads_as_it_does_among_others():
    random = Random(2)
    for _ in range(2000):
        text = "".join(random.choices(PIECES, k=3))
        view = decoded(text)
        assert decoded(f"%20&lt; {text}").text == f" < {view.text if view else text}"
