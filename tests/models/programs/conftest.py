import pytest

from factorgraph import models


@pytest.fixture
def m():
    return models.Program()
