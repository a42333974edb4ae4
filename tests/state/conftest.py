from gate.databases import own_postgres  # noqa: F401
