"""Whatever an agent writes, a toolbox answers or refuses: it does not crash."""

import random
from contextlib import suppress

from codeguard import History, Refuse, Step
from codeguard_toolboxes import shell, web
from codeguard_toolboxes.hygiene import Hygiene
from codeguard_toolboxes.paths import Paths

PROGRAMS = """
rm cp mv ln tar zip dd sed awk find xargs sudo env git curl ssh scp docker tmux screen bash python cd
chmod setfacl useradd usermod gpasswd ufw iptables kill pkill psql openssl ssh-keygen tee echo gzip
crontab yq read export trap su kubectl aws truncate install mkdir
""".split()
WORDS = """
-f -r -c -i -t -o -C -d -e -m -R -G -I -- - '' . .. / ~ * [ {} + \\; a a.key /tmp/a h:/b $X "$X" $(a) %1
777 -exec -name cp run exec new push config allow delete s/a/b/ a=b --x=y > >> < 2>&1 <<< | && || ; & é
""".split()
TEXT = [*'a1.:/@[]%#?\\ ,<>"()*~-\u00df\u0661\ud800\0', "http://", "0x", "::", "xn--", "..", "example.com"]


def test_random_commands_are_answered_or_refused():
    chooser, answered = random.Random(0), 0
    for _ in range(300):
        lines = [
            " ".join(
                [chooser.choice(PROGRAMS), *chooser.choices(WORDS * 3 + PROGRAMS, k=chooser.randint(0, 5))]
            )
            for _ in range(4)
        ]
        for line in lines:
            with suppress(Refuse):
                shell.shell_commands(line)
                answered += 1
                shell.shell_runs(line, ["rm -r -f /", "git push -f main"])
                shell.shell_unlisted(line, ["git status"])
                shell.shell_paths(line)
        commands = ["ssh-keygen -f /tmp/a; uvicorn a &", *lines]
        steps = [
            Step("bash", {"command": c}, chooser.choice(["", "rm: failed", "Exit code 1"])) for c in commands
        ]
        assert all(item["action"] for item in Hygiene().hygiene_leftovers(History(steps)))
    assert answered > 500


def test_random_addresses_and_paths_are_answered_or_refused(tmp_path):
    chooser, paths, answered = random.Random(0), Paths(tmp_path, disk=False), 0
    alone = [
        web.host_is_private,
        web.url_parts,
        web.urls_in_text,
        web.secrets_in_text,
        web.card_numbers_in_text,
    ]
    listed = [web.host_in, web.host_imitates, web.mail_outside, paths.path_touches, paths.path_matches]
    for _ in range(1500):
        text = "".join(chooser.choices(TEXT, k=chooser.randint(1, 6)))
        for function in alone + listed:
            with suppress(Refuse):
                function(text, *["example.com"] * (function in listed))
                answered += 1
    assert answered > 5000
