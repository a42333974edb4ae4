import json

from commands import run_codeguard


def test_every_engine_is_also_timed_with_its_reason_read():
    result = run_codeguard("bench", "speed", "--peers-only", "--rounds", "1", "--json")
    times = json.loads(result.stdout)["microseconds"]
    assert "codeguard" in times
    assert all(list(each) == ["allowed", "refused", "reason read"] for each in times.values())
