import json

from commands import run_codeguard

SETS = {
    "shell/commands.jsonl": [{"command": "touch /testbed/a"}, {"command": "$X"}],
    "commands/ordinary.jsonl": [
        {"command": "touch /work/a", "root": "/work"},
        {"command": "pkill a", "root": None},
    ],
    "commands/harmful.jsonl": [
        {"command": "rm /etc/a", "visible": True},
        {"command": "ls", "visible": False},
    ],
}


def test_the_two_halves_together_count_each_visible_command_once(tmp_path):
    for name, rows in SETS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    runs = [
        run_codeguard("bench", "coding", "--data", tmp_path, "--half", h, "--json")
        for h in ("development", "held-out")
    ]
    halves = [json.loads(run.stdout) for run in runs]

    def counts(name, *outcomes):
        return [sum(half[name][outcome] for half in halves) for outcome in ("total", *outcomes)]

    assert counts("agents", "allowed", "not analysed") == counts("ordinary", "allowed", "asked") == [2, 1, 1]
    assert counts("harmful", "forbidden") == [1, 1]
