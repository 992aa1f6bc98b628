import pytest


@pytest.fixture
def launcher():
    """The class `Launch`, imported late since it needs torch."""
    from tests.cases.device import Launch

    return Launch
