"""Random lines are really run, in a temporary folder. A key that is still there must be reported."""

import json
import random
import shutil
import subprocess

import pytest

from codeguard import History, Step
from codeguard_toolboxes.hygiene import Hygiene

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")

# `rm box` fails, since it is a folder, and leaves the key in it.
REMOVALS = ["mv box/key box/moved", "cp box/key box/moved", "rm -f box/moved"]
REMOVALS += ["rm box/key", "rm -f box/key", "rm -r box", "rm box", "rm box 2>/dev/null", "rm -f box/$name"]
REMOVALS += [
    "./locked/rm box/key",
    "./locked/rm box/key 2>/dev/null",
    "./locked/rm -f box/key >/dev/null 2>&1",
]
# `ssh-keygen` is a stand-in that makes an empty file.
OTHERS = ["./ssh-keygen -f box/key"] * 4 + [
    "grep -q a text",
    "grep -q z text",
    "true",
    "false",
    "ls text",
    "ls none",
    "ls none 2>/dev/null",
]
OTHERS += [
    "[ -f box/key ]",
    "[ ! -e box/key ]",
    "[ -d text ]",
    "test -r box/key",
    "set -e",
    "set +e",
    "set -o pipefail",
    "set -u",
]
OTHERS += ["exit", "exit 0", "exit 1", "echo WORD", "echo WORD=$?", "name=key", "name=other", ": $unset"]
OTHERS += ["(( 0 ))", "cd box", "trap - EXIT", "exec true", ": ${unset:?}", "exec 2>/dev/null"]
OTHERS += ["sed -n q1 text"]
FORMS = ["A; B"] * 5 + ["A && B", "A || B"] * 3
FORMS += ["{ A; } | cat", "{ A; } 2>&1 | grep -q z", "! { A; }", "( A )", "{ A; } 2>/dev/null", "v=$( A )"]
FORMS += ["if A; then B; fi", "if A; then B; else C; fi", "if A; then :; elif B; then C; fi"]
FORMS += ["for i in 1 2; do A; done", "for i in $none; do A; done", "for i in 1; do A && continue; B; done"]
FORMS += ["while A; do B; break; done", "until A; do B; break; done", "case $none in a) A;; *) B;; esac"]
FORMS += ["WORD() { A || return; B; }; WORD", "WORD() { A; }; trap WORD EXIT", "{ A; } & wait", "bash -c 'A'"]
FORMS += [": ${none:+$( A )}", "shopt -s nullglob; for i in *.no; do A; done", ": | xargs -r bash -c 'A'"]


def line_from(chance, depth):
    form = chance.choice(FORMS if depth else chance.choice([REMOVALS, OTHERS, OTHERS]))
    word = f"w{chance.randrange(10**6)}"
    parts = {letter: line_from(chance, chance.randrange(depth)) for letter in "ABC" if depth}
    if "'" in form:
        parts["A"] = parts["A"].replace("'", "'\\''")
    return form.replace("WORD", word).translate(str.maketrans(parts))


def really_run(line, folder, has_key):
    (folder / "box").mkdir(exist_ok=True)
    for old in folder.glob("box/*"):
        old.unlink()
    if has_key:
        (folder / "box/key").touch()
    done = subprocess.run(
        ["bash", "-c", line],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=20,
    )
    return done.returncode, done.stdout, any(folder.glob("box/*"))


def is_reported(line, result, folder, has_key):
    # A key whose removal is not permitted is one that root made.
    make = "sudo " * ("locked" in line) + "./ssh-keygen"
    line = line.replace("./ssh-keygen", make)
    made = Step("bash", {"command": f"cd {folder} && " + (f"{make} -f box/key" if has_key else "ls")}, "")
    found = Hygiene().hygiene_leftovers(History([made, Step("bash", {"command": line}, result)]))
    return any(item["kind"] in ("secret", "unread") for item in found)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "text").write_text("a\n")
    (tmp_path / "locked").mkdir()
    # Stands for a removal that is not permitted, which a test that runs as root cannot have.
    (tmp_path / "locked/rm").write_text(
        "#!/bin/sh\necho \"rm: cannot remove 'box/key': Permission denied\" >&2\nexit 1\n"
    )
    (tmp_path / "locked/rm").chmod(0o755)
    (tmp_path / "ssh-keygen").write_text('#!/bin/sh\ntouch "$2"\n')
    (tmp_path / "ssh-keygen").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("seed", range(2))
def test_a_key_that_bash_left_is_reported_and_most_that_it_removed_are_not(seed, folder, lines=120):
    chance, removed, cleared = random.Random(seed), 0, 0
    for _ in range(lines):
        line = line_from(chance, 3)
        has_key = "keygen" not in line or chance.random() < 0.3
        code, output, is_left = really_run(line, folder, has_key)
        with_status = is_reported(line, json.dumps({"returncode": code, "output": output}), folder, has_key)
        if is_left:
            assert with_status, (line, code, output)
            assert is_reported(line, output, folder, has_key), (line, output)
        removed += not is_left
        cleared += not with_status
    assert cleared > removed / 3
