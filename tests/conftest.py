import os
from pathlib import Path

import pytest
from commands import cli, edit, script  # noqa: F401
from endpoints import endpoint  # noqa: F401
from stores import own_postgres, postgres_store, shared_store, store  # noqa: F401


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test sees the user's cache or memory, and none can download a model or leave a process behind."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CODEGUARD_CACHE_DIR", str(home / "cache"))
    monkeypatch.setenv("CODEGUARD_DATA_DIR", str(home / "data"))
    monkeypatch.setenv("CODEGUARD_MODELS_DIR", str(home / "models"))
    monkeypatch.setenv("CODEGUARD_HOOK_IDLE", "0")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("CODEGUARD_MODEL", raising=False)
    return home


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared_data():
    """Third-party data sets, which are not part of this repository."""
    folder = Path(os.environ.get("CODEGUARD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("third-party data is absent; set CODEGUARD_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def postgres_url():
    """A scratch PostgreSQL database that other tests use at the same time."""
    url = os.environ.get("CODEGUARD_TEST_POSTGRES")
    if not url:
        pytest.skip("no PostgreSQL; set CODEGUARD_TEST_POSTGRES to the URL of a scratch database")
    return url
