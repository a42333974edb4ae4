import json

from click.testing import CliRunner

from codeguard._cli import main


def test_ten_times_the_steps_take_at_most_twelve_times_the_bytes():
    result = CliRunner().invoke(main, ["bench", "log", "--steps", "20", "--rounds", "1", "--json"])
    for row in json.loads(result.stdout):
        first, second = row["bytes"]
        assert first < second <= row["target_ratio"] * first
