import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.services"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public scenes, which are not part of the project."""
    if "HYPERSWATH_TEST_DATA" not in os.environ:
        pytest.skip("HYPERSWATH_TEST_DATA is not set")
    return Path(os.environ["HYPERSWATH_TEST_DATA"])
