import pytest

from tests.production.errand import model
from tests.support.process import serve  # noqa: F401


@pytest.fixture(autouse=True)
def _model(provider):
    provider.answer = model
