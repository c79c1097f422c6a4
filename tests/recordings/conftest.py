import pytest

from tests.recordings.lab import simulate


@pytest.fixture
def session():
    return simulate()
