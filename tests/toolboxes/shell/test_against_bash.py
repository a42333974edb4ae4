"""Random lines are run by a real Bash that can find no program, and that records each one it looks for."""

import os
import random
import shutil
import subprocess

import pytest

from codeguard import Refuse
from codeguard_toolboxes.shell import shell_commands

PIECES = [
    *["aa", "bb", "cc", "-x", " - ", "1", "E"] * 4,
    *[" "] * 22,
    *["\n", ";", " && ", " || ", " | "] * 2,
    *["'", '"', "`", "\\", "\\\n", "#", "$", "(", ")", "{", "}", ",", "=", "!", "\t", "\r", "[", "]", "\\ "],
    *["$(", "${v:-", "$v", '"$v"', "v=", "v='aa bb';", "$'\\x61'", "{aa,bb}", "''", "eval ", "$((", "))"],
    *[
        ">f",
        "2>f",
        "0<f",
        "<<<",
        "<<E\n",
        "<<'E'\n",
        "<<-E ",
        "\nE\n",
        "$(bb)",
        "`cc`",
        "{ ",
        "; }",
        "[[ ",
        " ]]",
    ],
    *["if aa; then ", "; fi", "for v in aa bb; do ", "; done", "case aa in aa) ", ";; esac", "export "],
]
RECORDER = """PATH=/nonexistent
command_not_found_handle() { local IFS=$'\\1'; printf '%s\\0' "$*" >> "$LOG"; }
eval -- "$1"; wait"""
ROUNDS = int(os.environ.get("CODEGUARD_TEST_BASH_ROUNDS", "1200"))


def any_line(chooser):
    return "".join(chooser.choices(PIECES, k=chooser.randint(3, 12)))


def with_a_here_document(chooser):
    opening = chooser.choice(["<<E", "<<'E'", "<<-E"]) + chooser.choice(["; bb ", " 2>&1 | bb ", " & "])
    before, after, body, last = ("".join(chooser.choices(PIECES, k=chooser.randint(0, 2))) for _ in range(4))
    return f"aa {before}{opening}{after}\ncc {body}\nE\n{last}"


@pytest.mark.parametrize("make_line", [any_line, with_a_here_document])
def test_every_command_that_bash_runs_is_listed_or_the_line_is_refused(tmp_path, make_line):
    bash = shutil.which("bash")
    if not bash or subprocess.run([bash, "-c", "((BASH_VERSINFO >= 4))"]).returncode:
        pytest.skip("needs Bash 4 or later")
    log, chooser, compared, missed = tmp_path / ".log", random.Random(ROUNDS), 0, []
    for _ in range(ROUNDS):
        line = make_line(chooser)
        try:
            commands = shell_commands(line)
        except Refuse:
            continue
        log.write_text("")
        arguments = [bash, "--norc", "-f", "-c", RECORDER, "bash", line]
        subprocess.run(
            arguments, cwd=tmp_path, env={"LOG": str(log)}, input=b"", capture_output=True, timeout=20
        )
        for record in log.read_bytes().decode().split("\0")[:-1]:
            program, *args = record.split("\1")
            compared += 1
            listed = any(c["program"] == program and (c["dynamic"] or c["args"] == args) for c in commands)
            if program and not listed:
                missed.append((line, program, args))
    assert not missed, "\n".join(map(repr, missed))
    assert compared > ROUNDS / 10
