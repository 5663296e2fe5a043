"""The fuzzers' seeds keep their properties, with or without atheris."""

import pytest

from tests.fuzz.properties import SEEDS


@pytest.mark.parametrize("holds_for", SEEDS)
def test_every_prefix_of_every_seed(holds_for):
    for seed in SEEDS[holds_for]:
        for end in range(len(seed) + 1):
            holds_for(seed[:end])
