import os
from pathlib import Path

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
    """Load a known set, from PLSA_DATA_SOURCE or the checkout's downloads. Lacking both, CI fails and others skip."""
    from plsa_cli.data.catalogue.known import CATALOGUE
    from plsa_cli.data.catalogue.store import download
    from plsa_cli.data.sources import load_ratings

    def load(name):
        downloaded = Path(__file__).parents[1] / "data" / CATALOGUE[name].name
        if not os.environ.get("PLSA_DATA_SOURCE"):
            if not downloaded.is_dir():
                reason = f"needs {name}: run `plsa download --dataset {name}`, or set PLSA_DATA_SOURCE"
                (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
            download(name, str(downloaded))
        return load_ratings(name)

    return load
