"""Fixtures that give a test a database of its own, or each kind of run store."""

import os
from urllib.parse import urlsplit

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


@pytest.fixture
def own_postgres(postgres_url):
    """The URL of an empty database that no other test uses."""
    import psycopg

    name = f"state_{os.urandom(6).hex()}"
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        yield urlsplit(postgres_url)._replace(path=f"/{name}").geturl()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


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
