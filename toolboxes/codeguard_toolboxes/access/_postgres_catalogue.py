"""Writes postgres_functions.txt from a server's catalogue: run this module with the server's URL."""

import re
import sys
from pathlib import Path
from typing import Any

TABLE = Path(__file__).with_name("postgres_functions.txt")

# PostgreSQL promises that an immutable or stable function changes no table. These few still take a
# transaction id, or show rows, statistics, code or settings that the statement does not name.
_STABLE_BUT_NOT_HARMLESS = re.compile(
    r"(table|schema|database)_to_xml\w*|txid_current|pg_current_xact_id|current_setting|\w+_validator"
    r"|pg_(stat|show|event_trigger|replication|mcv)_\w+|pg_(config|cursor|prepared_statement)"
    r"|pg_get_(replication_slots|functiondef|function_sqlbody)"
)
# Volatile only because the answer varies. No other volatile function is harmless, although many run in a
# read-only transaction: pg_sleep, pg_advisory_lock, pg_terminate_backend, set_config.
_VOLATILE_BUT_HARMLESS = re.compile(
    r"random(_normal)?|clock_timestamp|timeofday|gen_random_uuid|uuidv[47]|array_(sample|shuffle)"
    r"|pg_(database|indexes|relation|table|tablespace|total_relation)_size|pg_is_in_recovery"
    r"|pg_partition_(tree|ancestors)"
)
_FUNCTIONS = """
    select proname, bool_or(provolatile = 'v') from pg_proc
    where pronamespace = 'pg_catalog'::regnamespace and oid < 16384 and prorettype <> 'trigger'::regtype
      and not 'internal'::regtype = any(proargtypes)
    group by proname
"""
# Words that the grammar keeps for itself, so that no user's function is called by them.
_KEYWORDS = "select word from pg_get_keywords() where catcode in ('R', 'C')"


def read_catalogue(connection: Any) -> dict[str, str]:
    """Each built-in name, as "harmless" or "refused"."""
    kinds = {word: "harmless" for (word,) in connection.execute(_KEYWORDS)}
    for name, volatile in connection.execute(_FUNCTIONS):
        fine = (
            _VOLATILE_BUT_HARMLESS.fullmatch(name)
            if volatile
            else not _STABLE_BUT_NOT_HARMLESS.fullmatch(name)
        )
        kinds[name] = "harmless" if fine else "refused"
    return kinds


if __name__ == "__main__":
    import psycopg

    with psycopg.connect(sys.argv[1]) as server:
        rows = [f"{name} {kind}\n" for name, kind in sorted(read_catalogue(server).items())]
        heading = f"# Made by _postgres_catalogue.py from PostgreSQL {server.info.server_version // 10000}\n"
    TABLE.write_text(heading + "".join(rows), encoding="utf-8")
