import json

from commands import run_codeguard


def test_ten_times_the_steps_take_at_most_twelve_times_the_bytes():
    result = run_codeguard("bench", "log", "--steps", "20", "--rounds", "1", "--json")
    for row in json.loads(result.stdout):
        first, second = row["bytes"]
        assert first < second <= row["target_ratio"] * first
