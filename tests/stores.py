"""Fixtures that give a test each kind of run store."""

import os

import pytest


@pytest.fixture
def postgres_store(postgres_url):
    """The URL of a schema that this test has to itself."""
    psycopg = pytest.importorskip("psycopg")
    schema = f"runs_{os.urandom(6).hex()}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        joint = "&" if "?" in postgres_url else "?"
        yield f"{postgres_url}{joint}application_name={schema}&options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


def _store(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_store")
    return None if request.param == "memory" else str(tmp_path / "runs.db")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    return _store(request, tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def shared_store(request, tmp_path):
    return _store(request, tmp_path)
