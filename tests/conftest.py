from pathlib import Path

import pytest
from hypothesis import settings

from biofacenet import decompose, load_model, load_photo

EXAMPLES = Path(__file__).parent.parent / "app/assets/examples"

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model():
    return load_model(device="cpu")


@pytest.fixture(scope="session")
def portrait():
    return load_photo(EXAMPLES / "astronaut.jpg")


@pytest.fixture(scope="session")
def decomposed(portrait, model):
    return decompose(portrait, model)


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES
