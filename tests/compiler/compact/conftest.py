import pytest
from compiler.compact.leaning import Leaning


@pytest.fixture
def leaning():
    return Leaning
