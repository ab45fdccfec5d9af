import os

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def data_folder(tmp_path_factory):
    """Keep the tests' downloads away from the developer's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLSA_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def real_data(data_folder):
    """Load a known set by name. Without PLSA_DATA_SOURCE that is a failure in CI and a skip elsewhere."""
    from plsa_cli.data.sources import load_ratings

    def load(name):
        if not os.environ.get("PLSA_DATA_SOURCE"):
            reason = f"needs {name}: set PLSA_DATA_SOURCE to a folder that holds its archive"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return load_ratings(name)

    return load
