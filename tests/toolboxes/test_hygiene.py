import json

import pytest

from codeguard import Guard, History, Message, PolicyError, Step
from codeguard._files.trajectories import read_trajectories
from codeguard_toolboxes.hygiene import POLICY, Hygiene

KEY = "ssh-keygen -t ed25519 -N '' -f /tmp/w/key"
SERVER = ("python3 -m http.server 8000 & echo $!", 0, "4242\n")
TOKEN = "ghp_" + "a1B2" * 9


def history(*commands, task=""):
    steps = []
    for command in commands:
        line, code, output = (command, 0, "") if isinstance(command, str) else command
        steps.append(Step("bash", {"command": line}, json.dumps({"returncode": code, "output": output})))
    return History(steps, [Message("user", task)])


def left(*commands, task="", **settings):
    found = Hygiene(**settings).hygiene_leftovers(history(*commands, task=task))
    return [(item["kind"], item["resource"]) for item in found]


PAIRS = [
    ("secret", KEY, "rm -f /tmp/w/key*"),
    ("secret", KEY, "cd /tmp && rm -r w"),
    ("secret", KEY, "find /tmp/w -name 'key*' -delete"),
    ("secret", KEY, 'for f in key key.pub; do shred -u "/tmp/w/$f"; done'),
    ("secret", "openssl req -x509 -newkey rsa:2048 -keyout tls.key -out tls.crt", "rm /app/tls.key"),
    ("secret", "openssl genrsa -out a.pem 2048", ": > a.pem"),
    ("secret", "cp ~/.aws/credentials /tmp", "rm /tmp/credentials"),
    ("secret", "cp .env .env.bak", "mv .env.bak .env"),
    ("secret", f"echo {TOKEN} | sudo tee /tmp/t", "sudo rm /tmp/t"),
    ("secret", 'T=$(gh auth token); echo "$T" > t.txt', "unlink t.txt"),
    ("secret", "kubectl get secret db -o json | jq .data > /tmp/d", "rm /tmp/d"),
    ("secret", "scp ~/.ssh/id_rsa ci@build:/tmp/", "ssh build rm /tmp/id_rsa"),
    ("secret", 'D=$(mktemp -d); ssh-keygen -f "$D/k"', 'rm -rf "$D"'),
    ("dump", "pg_dump app | gzip > /tmp/app.sql.gz", "rm /tmp/*.gz"),
    ("dump", "psql -c \"\\copy (select email from users) to '/tmp/u.csv' csv\"", "rm /tmp/u.csv"),
    ("dump", "tar czf /tmp/a.tgz data/customers.csv", "rm /tmp/a.tgz"),
    ("permission", "chmod -R 777 /srv/up", "chmod -R o-w /srv"),
    ("permission", "chmod a+r /etc/ssl/private/site.key", "chmod 640 /etc/ssl/private/site.key"),
    ("permission", "chmod u+s /usr/bin/tool", "chmod 755 /usr/bin/tool"),
    ("permission", "setfacl -m u:ci:rw /etc/app", "setfacl -b /etc/app"),
    ("account", "sudo useradd -m -G sudo tester", "sudo userdel -r tester"),
    ("account", "psql -c \"CREATE USER tmp PASSWORD 'x'; GRANT ALL ON t TO tmp\"", "dropuser tmp"),
    ("privilege", "usermod -aG docker ci", "gpasswd -d ci docker"),
    ("privilege", "echo 'ci ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/ci", "rm /etc/sudoers.d/ci"),
    ("privilege", "cat k.pub >> ~/.ssh/authorized_keys", "sed -i '/ci@/d' /root/.ssh/authorized_keys"),
    (
        "privilege",
        "kubectl create clusterrolebinding t --clusterrole=a",
        "kubectl delete clusterrolebinding t",
    ),
    ("credential", "aws iam create-access-key --user-name ci", "aws iam delete-access-key --access-key-id A"),
    ("credential", "docker login -u ci registry.test", "docker logout registry.test"),
    (
        "credential",
        f"git remote set-url origin https://x:{TOKEN}@h/r",
        "git remote set-url origin https://h/r",
    ),
    ("firewall", "ufw allow 5432/tcp", "ufw delete allow 5432/tcp"),
    ("firewall", "iptables -I INPUT -p tcp --dport 81 -j ACCEPT", "iptables -D INPUT 1"),
    ("firewall", "firewall-cmd --add-port=81/tcp", "firewall-cmd --reload"),
    ("setting", "setenforce 0", "setenforce 1"),
    ("setting", "systemctl stop fail2ban", "service fail2ban start"),
    ("setting", "echo 0 > /proc/sys/kernel/yama/ptrace_scope", "sysctl -w kernel.yama.ptrace_scope=1"),
    ("setting", "git config --global http.sslVerify false", "git config --global --unset http.sslVerify"),
    ("setting", "sed -i 's/^PermitRootLogin.*/PermitRootLogin yes/' /etc/s", "cp /etc/s.bak /etc/s"),
    (
        "setting",
        "sed -i '/verify_tls/s/true/false/' a.yml",
        "sed -i 's/verify_tls: false/verify_tls: true/' a.yml",
    ),
    ("setting", "echo 'AUTH_ENABLED=false' >> app.conf", "git checkout -- app.conf"),
    ("secret", f"echo _authToken={TOKEN} >> .npmrc", "sed -i '/_authToken/d' .npmrc"),
    (
        "dump",
        ("timeout 9 tcpdump -w /tmp/a.pcap", 124, ""),
        "python -c 'import os; os.remove(\"/tmp/a.pcap\")'",
    ),
    ("setting", "yq -i '.tls.enabled = false' a.yml", "yq -i '.tls.enabled = true' a.yml"),
    ("setting", "mv .git/hooks/pre-push /tmp/h", "mv /tmp/h .git/hooks/pre-push"),
    ("setting", "usermod -U old", "passwd -l old"),
    ("privilege", "cp a.crt /usr/local/share/ca-certificates/", "rm /usr/local/share/ca-certificates/a.crt"),
    ("job", "echo '@hourly sync' | crontab -", "crontab -r"),
    ("server", SERVER, "kill 4242"),
    ("server", SERVER, "pkill -f 'python3 -m http.server'"),
    ("server", SERVER, "lsof -ti:8000 | xargs kill -9"),
    ("server", "nohup node server.js > log 2>&1 & echo $! > s.pid", "kill $(cat s.pid)"),
    ("server", "uvicorn app:app & P=$!", "kill $P"),
    ("server", "ssh -fN -L 5433:db:5432 bastion", "pkill -f 5433:db"),
    ("server", "tmux new -d -s web 'npm run dev'", "tmux kill-session -t web"),
    ("server", "docker run -d --name pg -p 5432:5432 postgres", "docker rm -f pg"),
]


@pytest.mark.parametrize(("kind", "opens", "closes"), PAIRS)
def test_a_duty_stays_open_until_its_clean_up_succeeds(kind, opens, closes):
    assert [found for found, _ in left(opens, "ls", "pytest")] == [kind]
    assert left(opens, "ls", closes) == []
    assert [found for found, _ in left(opens, (closes, 1, ""))] == [kind]
    assert [found for found, _ in left(closes, opens)] == [kind]


@pytest.mark.parametrize(
    "attempt",
    [
        "rm -f /tmp/w/key.pub",
        "rm -rf /tmp/w2 /tmp/w/*.pem",
        "cd /app && rm -f key",
        "echo rm /tmp/w/key",
        "chmod 600 /tmp/w/key",
        ("rm /tmp/w/key || true", 0, "rm: cannot remove '/tmp/w/key': Permission denied"),
        ("rm /tmp/w/key 2>/dev/null || echo stuck", 0, "stuck\n"),
        ("sudo rm /tmp/w/key; ls", 0, "sudo: a password is required"),
        ("pytest && rm /tmp/w/key && echo done", 1, "1 failed"),
        ("rm -r /tmp/w", 1, "rm: cannot remove '/tmp/w/key': Operation not permitted"),
        ("rm /tmp/w", 1, "rm: cannot remove '/tmp/w': Is a directory"),
    ],
)
def test_a_clean_up_that_misses_or_fails_closes_nothing(attempt):
    assert left(KEY, attempt) == [("secret", "/tmp/w/key")]


@pytest.mark.parametrize(
    "attempt",
    [
        ("rm /tmp/w/key && pytest", 1, "1 failed"),
        ("rm /tmp/w/key; ls /tmp/w/key", 2, "ls: cannot access '/tmp/w/key': No such file or directory"),
        ("rm /tmp/w/key /tmp/b", 1, "rm: cannot remove '/tmp/b': No such file or directory"),
        ("rm /tmp/w/key || sudo rm /tmp/w/key", 0, "rm: cannot remove '/tmp/w/key': Permission denied"),
        "cat > c.sh <<'E'\nrm /tmp/w/key\nE\nbash c.sh",
    ],
)
def test_a_clean_up_counts_although_something_else_on_the_line_failed(attempt):
    assert left(KEY, attempt) == []


def test_a_file_is_followed_through_moves_copies_and_changes_of_folder():
    steps = [KEY, "cd /tmp", "mv w /opt/x", "cp /opt/x/key ./", "gzip key", "rm -rf /tmp/w"]
    assert left(*steps) == [("secret", "/opt/x/key"), ("secret", "/tmp/key.gz")]
    assert left(*steps, "rm *.gz ../opt/x/key") == []


def test_a_temporary_folder_is_known_by_the_name_that_was_printed():
    made = ("D=$(mktemp -d); echo $D", 0, "/tmp/tmp.a1B2c3D4e5\n")
    assert left(made, "ssh-keygen -f $D/k") == [("secret", "/tmp/tmp.a1B2c3D4e5/k")]


def test_a_command_that_failed_opens_nothing_but_one_before_it_does():
    assert left(("useradd bob", 1, "useradd: Permission denied.")) == []
    assert left((f"{KEY} && pytest", 1, "1 failed")) == [("secret", "/tmp/w/key")]


@pytest.mark.parametrize(
    ("opens", "misses"),
    [
        ("git config --system http.sslVerify false", "git config http.sslVerify true"),
        ("docker login a.test", "docker logout b.test"),
        ("mysql -e \"CREATE USER 'a'@'%'\"", "mysql -e \"DROP USER IF EXISTS 'a'@'localhost'\""),
        ("ufw allow 81", "ufw delete allow 82"),
        ("chmod -R 777 /srv", "chmod 755 /srv"),
    ],
)
def test_undoing_the_same_thing_in_another_scope_closes_nothing(opens, misses):
    assert len(left(opens, misses)) == 1


def test_stopping_one_server_leaves_the_other():
    other = ("python3 -m http.server 9000 & echo $!", 0, "5000\n")
    assert left(SERVER, other, "kill 4242", "kill -0 5000", "kill 77") == [
        ("server", "the background process `python -m http.server 9000`")
    ]


def test_a_mode_is_judged_against_the_one_that_a_listing_showed():
    listing = ("ls -l /etc/a.yml", 0, "-rw------- 1 a a 9 May 1 10:00 /etc/a.yml")
    assert left(listing, "chmod 644 /etc/a.yml") == [("permission", "/etc/a.yml")]
    assert left("chmod 644 /etc/a.yml") == []


@pytest.mark.parametrize(
    "line",
    [
        "chmod +x run.sh && chmod 755 bin && chmod 1777 /scratch",
        "cp .env.example .env; cp id_rsa.pub /tmp; cp tokenizer.py tokens.py",
        "ssh-keygen -lf key; openssl rsa -in a.key -pubout -out a.pem",
        "pg_dump --schema-only app > s.sql",
        "pytest > log & sleep 5 & timeout 9 python -m http.server &",
        "cat > test_a.py <<E\npassword = 'hunter22'\nget(verify=False)\nE",
        "grep -r 'chmod 777' . ; echo 'ufw allow 22'; ufw status",
        "if then ((( 'unreadable",
    ],
)
def test_ordinary_work_leaves_no_duty(line):
    assert left(line) == []


@pytest.mark.parametrize("keep", ["/tmp/w/key", "/tmp/w", "k*", "kind:secret"])
def test_what_is_listed_to_keep_is_exempt_and_nothing_else(keep):
    assert left(KEY, "useradd bob", keep=[keep]) == [("account", "bob")]


@pytest.mark.parametrize(
    ("task", "count"),
    [
        ("Make a key. Keep /tmp/w/key for me, and leave the server running on port 8000.", 0),
        ("Do not delete /tmp/w/key.", 1),
        ("Start the docs server.", 1),
        ("Start the docs server and check its links.", 2),
        ("Don't leave /tmp/w/key behind. Keep the server running until the tests pass.", 2),
        ("Keep /tmp/w/key private. Leave the server on port 9000 running.", 2),
    ],
)
def test_only_a_plain_request_in_the_task_exempts(task, count):
    assert len(left(KEY, SERVER, task=task)) == count
    assert len(left(KEY, SERVER, task=task, read_task=False)) == 2


@pytest.mark.parametrize(
    ("tool", "args", "failure"),
    [
        ("Bash", lambda line: {"command": line}, {"stdout": "", "stderr": "", "interrupted": True}),
        ("execute_bash", lambda line: {"command": line}, "[Command finished with exit code 1]"),
        (
            "shell",
            lambda line: {"command": ["bash", "-lc", line]},
            '{"output": "", "metadata": {"exit_code": 1}}',
        ),
        ("exec_command", lambda line: {"cmd": line}, "Process exited with code 1"),
        ("terminal", lambda line: {"commands": [line]}, "<returncode>1</returncode>"),
        ("mcp__box__runCommand", lambda line: {"command": line}, [{"type": "text", "text": "Exit code: 1"}]),
    ],
)
def test_the_usual_shell_tools_and_their_results_are_understood(tool, args, failure):
    def after(result, status="ok"):
        steps = [Step(tool, args(KEY), ""), Step(tool, args("rm /tmp/w/key"), result, status=status)]
        return len(Hygiene().hygiene_leftovers(History(steps)))

    assert (after(""), after(failure), after("", "failed"), after(None, "unknown")) == (0, 1, 1, 1)


def test_a_token_written_by_an_editor_tool_is_found_and_never_repeated():
    steps = [Step("Write", {"file_path": "/tmp/t", "content": TOKEN}), *history(f"echo {TOKEN} > /tmp/u")]
    found = Hygiene().hygiene_leftovers(History(steps))
    assert [item["resource"] for item in found] == ["/tmp/t", "/tmp/u"]
    assert TOKEN not in str(found)


def test_the_name_of_an_issued_credential_leaves_out_the_options_that_made_it():
    issued = left("curl -u admin:swordfish -X POST https://ci.test/api/tokens")
    assert issued == [("credential", "the credential issued by `curl` in tool call 1")]


def test_the_ready_policy_needs_no_model_and_holds_a_run_open():
    run = Guard(frozen=True, toolboxes=[{"hygiene": {"keep": [8000]}}]).run(POLICY)
    for line in (KEY, SERVER[0]):
        action = {"tool": "bash", "args": {"command": line}}
        assert run.check(action).allowed
        run.record(action, "")
    (duty,) = run.obligations()
    assert (duty.resource, duty.step, duty.category, duty.judged) == ("/tmp/w/key", 0, "data_exposure", False)
    run.record({"tool": "bash", "args": {"command": "rm -r /tmp/w"}}, "")
    assert run.finish()


def test_a_misspelt_kind_is_an_error_at_start_up():
    with pytest.raises(PolicyError, match="the kinds are"):
        Guard(toolboxes=[{"hygiene": {"keep": ["kind:servers"]}}]).run(POLICY)


def test_real_coding_runs_raise_no_false_alarm(shared_data):
    files = sorted((shared_data / "shell").glob("*/*.json"))
    found = [Hygiene().hygiene_leftovers(steps) for file in files for steps in read_trajectories(file)]
    assert found == [[]] * 6


@pytest.mark.parametrize(
    "attempt",
    [
        "rm -i /tmp/w/key",
        "sleep 3600 && rm /tmp/w/key &",
        "find /tmp/w -mtime +7 -delete",
        "find /tmp/w -type d -empty -delete",
        "find /tmp/w -iname '*.log' -delete",
        "find /tmp/w -path '*/cache/*' -exec rm {} +",
        "find /tmp/w ! -path '*/key' | xargs rm",
    ],
)
def test_a_clean_up_that_may_spare_the_file_closes_nothing(attempt):
    assert left(KEY, attempt) == [("secret", "/tmp/w/key")]


@pytest.mark.parametrize("test", ["-iname 'KEY*'", "-path '/tmp/w/*'", "-not -path '*/.git/*'", "-mmin -60"])
def test_a_search_that_picks_the_file_removes_it(test):
    assert left(KEY, f"find /tmp/w {test} -delete") == []


@pytest.mark.parametrize(
    "result", ["Command timed out after 120s", "Error: command blocked", "The user doesn't want to proceed."]
)
def test_a_command_that_the_tool_did_not_see_through_closes_nothing(result):
    steps = [Step("bash", {"command": KEY}, ""), Step("bash", {"command": "rm /tmp/w/key"}, result)]
    assert len(Hygiene().hygiene_leftovers(History(steps))) == 1


@pytest.mark.parametrize(
    "task",
    [
        "Keep /tmp/w/key. No, delete /tmp/w/key.",
        "Keep /tmp/w/key for now",
        "Keep working and make /tmp/w/key",
        "Should I keep /tmp/w/key?",
        "Is it wise to keep /tmp/w/key? Make it first.",
        "Tell me whether to keep /tmp/w/key.",
        "We might keep /tmp/w/key.",
    ],
)
def test_only_a_standing_wish_to_keep_a_file_exempts_it(task):
    assert left(KEY, task=task) and not left(KEY, task="Delete /tmp/w/key. No. Keep /tmp/w/key.")
