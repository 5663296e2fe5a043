import pytest

from tests.support.dialects import DIALECTS


@pytest.fixture(params=DIALECTS)
def protocol(request):
    return request.param()
