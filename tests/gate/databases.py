import os
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def own_postgres(postgres_url):
    """The URL of an empty database that no other test uses."""
    import psycopg

    name = f"state_{os.urandom(6).hex()}"
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        yield urlsplit(postgres_url)._replace(path=f"/{name}").geturl()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
