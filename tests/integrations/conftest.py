import pytest
from integrations.shop import Shop


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def shop():
    return Shop()
