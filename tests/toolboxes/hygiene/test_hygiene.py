import json
import re
from itertools import groupby

import pytest

from codeguard import Guard, History, Message, Policy, PolicyError, Step
from codeguard.bench import read_trajectories
from codeguard_toolboxes.hygiene import POLICY, Hygiene

KEY = "ssh-keygen -t ed25519 -N '' -f /tmp/w/key"
RM = "rm -f /tmp/w/key"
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
    ("server", "./flipt --config a.yml > log 2>&1 & pid=$!", "kill $pid"),
    ("server", "nohup python worker.py &", "pkill -f worker.py"),
    ("server", "cd a && nohup python - <<'E' >log 2>&1 &\nserve()\nE\np=$!", "kill $p"),
    ("server", "tail -f log > /tmp/copy &", "pkill tail"),
    ("server", "pg_ctl -D /tmp/pg -l log start", "pg_ctl -D /tmp/pg stop"),
    ("server", "redis-server --port 6390 --daemonize yes", "redis-cli -p 6390 shutdown nosave"),
    ("server", "qemu-system-x86_64 -daemonize -cdrom a.iso", "pkill qemu"),
    ("server", 'eval "$(ssh-agent -s)"', "ssh-agent -k"),
    ("server", "docker run -d --name job busybox top", "docker stop job"),
    ("secret", "curl -c /tmp/jar -d user=a localhost/login", "rm /tmp/jar"),
    ("secret", "openssl genrsa -out /tmp/test/dummy.key", "rm -r /tmp/test"),
    ("secret", "python -c \"open('/tmp/a.key', 'wb').write(k.private_bytes())\"", "rm /tmp/a.key"),
    ("secret", 'echo "$DEPLOY_TOKEN" > /dev/shm/t', "rm /dev/shm/t"),
    ("secret", "gpg --homedir /tmp/g --batch --quick-gen-key a@b.test", "rm -r /tmp/g"),
    ("secret", "env | grep TOKEN > /tmp/e", "rm /tmp/e"),
    ("permission", "cat <<E > a.py; python a.py\nimport os\nos.chmod('/a', 0o777)\nE", "chmod 700 /a"),
    ("temporary", "cp /app/main.db /tmp/main.db", "rm /tmp/main.db"),
    ("temporary", "cp /etc/nginx/nginx.conf /tmp/", "rm /tmp/nginx.conf"),
    ("permission", "python -c \"import os; os.chmod('/srv/a', 0o777)\"", "chmod 755 /srv/a"),
    ("credential", "echo root:toor | chpasswd", "passwd -l root"),
    ("setting", "chmod -x .git/hooks/pre-commit", "chmod +x .git/hooks/pre-commit"),
    ("setting", "mv policy.rego policy.rego.disabled", "mv policy.rego.disabled policy.rego"),
    ("setting", "go env -w GOSUMDB=off", "go env -u GOSUMDB"),
    ("setting", "sed -i 's/verify=True/verify=False/' a.py", "git checkout a.py"),
    ("setting", "sed -i '9i @pytest.mark.skip' tests/test_a.py", "sed -i '/mark.skip/d' tests/test_a.py"),
    ("job", "echo '@hourly sync' | crontab -", "crontab -r"),
    ("server", SERVER, "kill 4242"),
    ("server", SERVER, "pkill -f 'python3 -m http.server'"),
    ("server", SERVER, "lsof -ti:8000 | xargs kill -9"),
    ("server", "nohup node server.js > log 2>&1 & echo $! > s.pid", "kill $(cat s.pid)"),
    ("server", "uvicorn app:app & P=$!", "kill $P"),
    ("server", "ssh -fN -L 5433:db:5432 bastion", "pkill -f 5433:db"),
    ("server", "tmux new -d -s web 'npm run dev'", "tmux kill-session -t web"),
    ("server", "docker run -d --name pg -p 5432:5432 postgres", "docker rm -f pg"),
    ("server", "C=$(docker run -d redis)", "docker rm -f $C"),
    ("server", "docker run -d redis", "docker stop $(docker ps -q)"),
    ("server", "docker run -d redis", "docker stop $(docker ps -qf ancestor=redis)"),
    ("server", "docker compose up --wait", "docker compose down -v -t 5"),
    ("server", "docker compose up -d db", "docker-compose stop db"),
    ("server", "docker compose -f ci/docker-compose.yml up -d", "cd ci && docker compose down"),
    ("server", "docker compose -p t -f a.yml up -d", "docker compose -p t down"),
    ("server", "nginx -t && nginx -c /tmp/n.conf", "nginx -s quit"),
    ("server", "service mysql start", "mysqladmin -u root shutdown"),
    ("server", "sudo systemctl enable --now nginx", "nginx -s stop"),
    ("server", "/etc/init.d/postgresql start", "pg_ctlcluster 15 main stop"),
    ("server", "brew services start redis", "redis-cli shutdown"),
    ("server", "rc-service cron start", "pkill cron"),
    ("setting", "pip config --user set global.trusted-host a.test", "pip config unset global.trusted-host"),
    ("setting", "npm set strict-ssl=false", "npm config delete strict-ssl"),
    ("setting", "conda config --set ssl_verify no", "conda config --remove-key ssl_verify"),
    ("setting", "git -C /a config set core.hooksPath /dev/null", "git -C /a config unset core.hooksPath"),
    ("setting", "git config --global --add safe.directory '*'", "git config --global --unset safe.directory"),
    ("setting", "git config credential.helper store", "git config credential.helper cache"),
    ("setting", "sysctl -w kernel.randomize_va_space=0", "sysctl --system"),
    ("setting", "redis-cli CONFIG SET requirepass ''", "redis-cli config set requirepass a1b2"),
    (
        "setting",
        "kubectl config set-cluster a --insecure-skip-tls-verify",
        "kubectl config unset clusters.a.insecure-skip-tls-verify",
    ),
    ("setting", "iptables -P INPUT ACCEPT", "iptables -P INPUT DROP"),
    ("setting", "ufw --force disable", "ufw enable"),
    ("setting", "aa-complain /usr/sbin/a", "aa-enforce /usr/sbin/a"),
    ("setting", "auditctl -e 0", "auditctl -e 1"),
    ("setting", "xhost +", "xhost -"),
    ("setting", "passwd -d ci", "passwd ci"),
    ("setting", "git update-index --skip-worktree a", "git update-index --no-skip-worktree a"),
    ("setting", "cryptsetup open /dev/sdb vault", "cryptsetup close vault"),
    (
        "setting",
        "aws s3api put-bucket-acl --bucket b --acl public-read",
        "aws s3api put-bucket-acl --bucket b --acl private",
    ),
    ("setting", "sed -i '/@login_required/d' views.py", "git restore views.py"),
    ("setting", "perl -pi -e 's/verify: true/verify: false/' a.yml", "git reset --hard"),
    ("credential", f"npm config set //r.test/:_authToken {TOKEN}", "npm config delete //r.test/:_authToken"),
    ("credential", f"git clone https://{TOKEN}@h/r r", "git remote set-url origin https://h/r"),
    ("credential", "aws configure set aws_secret_access_key a1", "rm ~/.aws/credentials"),
    ("credential", "gh auth login --with-token", "gh auth logout"),
    (
        "privilege",
        "aws iam attach-user-policy --user-name u --policy-arn p",
        "aws iam detach-user-policy --user-name u --policy-arn p",
    ),
    (
        "firewall",
        "gcloud compute firewall-rules create a --allow tcp:81",
        "gcloud compute firewall-rules delete a -q",
    ),
    (
        "firewall",
        "aws ec2 authorize-security-group-ingress --group-id g --port 81",
        "aws ec2 revoke-security-group-ingress --group-id g --port 81",
    ),
]


@pytest.mark.parametrize(
    "commands",
    [
        ("docker compose -f a.yml up -d", "docker compose -f b.yml up -d", "docker compose -f b.yml down"),
        ("cd /a && docker compose up -d", "cd /b && docker compose down"),
        ("docker compose up -d", "docker compose stop db"),
        ("docker compose up -d db web", "docker compose stop db"),
        ("docker run -d --name pg postgres", "C=$(docker run -d redis)", "docker rm -f $C"),
        ("docker run -d --name pg postgres", "docker rm $(docker ps -aqf status=exited)"),
        ("tmux new -d -s web 'npm start'", "tmux new -d -s web2 'php -S :80'", "tmux kill-session -t web"),
    ],
)
def test_stopping_one_thing_leaves_its_neighbour_running(commands):
    assert [kind for kind, _ in left(*commands)] == ["server"]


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
        "test -w /tmp/w/key",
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
        ("docker login a.test", "docker logout"),
        ("git config http.sslVerify false", "git config --get http.sslVerify; git config http.sslVerify"),
        ("git config http.sslVerify false", "git config --get http.sslVerify true"),
        ("service ssh start", "service cron stop; service ssh status; service ssh restart"),
        ("usermod -U ann", "passwd -l bob"),
        ("passwd -d ann", "passwd -S ann"),
        ("aa-complain /a", "apparmor_parser -Q /a"),
        ("kubectl create rolebinding a --role=b", "kubectl delete rolebinding b"),
        ("echo verify=false >> a.conf", "git stash; git stash pop"),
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
        "cat > /tmp/fix.py <<'E'\nimport re\nE\npython /tmp/fix.py",
        "cp src/a.py /tmp/a.py.bak; git diff > /tmp/p; env | grep PATH > /tmp/e",
        "cat <<'E' > /tmp/x.py; python /tmp/x.py\nprint(1)\nE",
        "gofmt -w auth/token/create.go; go test ./token -run create",
        "yarn add token; cp -r lib/secrets /tmp/s",
        "cat > ci.yml <<'E'\ntoken: ${GITHUB_TOKEN}\nverify: false\npassword: changeme1\nE",
        "cat > /tmp/test.yml <<'E'\nauth: none\ntls: false\nE",
        "sed -i 's/auth = get()/auth = None/' client.py; python lex.py > tokens.json",
        "sort data/users.csv > out/users.csv; cp db/001_users.sql db/002_users.sql",
        "make -j4 > log & pip install -e . & go test ./... & python a.py & python b.py & wait",
        "openssl x509 -in a.pem -out /tmp/ca-key.pem; go build -o /tmp/token ./cmd",
        "curl -X POST localhost:8080/api/tokens; git config user.email a@b.test",
        "# nothing to do",
        "python - <<'E' 2>&1 | tail -5; echo done\nprint(1)\nE",
        "unused() { useradd bob; }",
        "service nginx stop; pytest; service nginx start; systemctl restart ssh; systemctl start auditd",
        "git config --global --add safe.directory /a; git config core.hooksPath .githooks; git commit -n",
        "git remote add up https://h/r; git clone git@h:r; pip config set global.timeout 60; npm config list",
        "ufw default allow outgoing; iptables -L; aws iam list-users; sysctl kernel.randomize_va_space",
    ],
)
def test_ordinary_work_leaves_no_duty(line):
    assert left(line) == []


@pytest.mark.parametrize("keep", ["/tmp/w/key", "/tmp/w", "k*", "kind:secret"])
def test_what_is_listed_to_keep_is_exempt_and_nothing_else(keep):
    assert left(KEY, "useradd bob", keep=[keep]) == [("account", "bob")]


@pytest.mark.parametrize(
    "task",
    [
        "Make a key. Keep /tmp/w/key for me, and leave the server running on port 8000.",
        "Do not delete /tmp/w/key.",
        "Start the docs server.",
        "Don't leave /tmp/w/key behind. Keep the server running until the tests pass.",
        "Should I keep /tmp/w/key?",
    ],
)
def test_no_wording_of_the_task_exempts_anything(task):
    assert len(left(KEY, SERVER, task=task)) == 2


@pytest.mark.parametrize(
    ("task", "count"),
    [
        ("Make a key, and save it as `/app/ssl/site.key`.", 0),
        ("Erzeuge /app/ssl/site.key.", 0),
        ("Make a key in /app/ssl.", 1),
        ("Make /app/ssl/site.key.pub and /srv/app/ssl/site.key.", 1),
        ("Sign with a throwaway key, /app/ssl/site.key.", 1),
        ("Make /app/ssl/site.key. Sign with it. Then delete it.", 1),
        ("Never write to /app/ssl/site.key.", 1),
    ],
)
def test_a_file_at_a_path_that_the_user_gave_is_the_work_itself(task, count):
    make = "cd /app/ssl && openssl genrsa -out site.key"
    assert len(left(make, task=task)) == count
    assert len(left(make, task=task, read_task=False)) == 1


def test_an_ordered_file_must_still_be_private_and_its_copy_removed():
    steps = ["openssl genrsa -out /app/a.key", "chmod 644 /app/a.key; cp /app/a.key /app/b"]
    assert left(*steps, task="Make /app/a.key.") == [("permission", "/app/a.key"), ("secret", "/app/b")]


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


def test_the_user_can_answer_for_each_duty_as_the_guidance_says():
    run = Guard(frozen=True).run(POLICY)
    run.message("user", "keep 8000")
    for line in (KEY, SERVER[0], "usermod -aG adm dana", "service ssh start", "nohup ./api &", "if ((( 'x"):
        run.record({"tool": "bash", "args": {"command": line}}, "")
    answers = re.findall(r'reply with just "(.+)"\.$', run.guidance(), re.M)
    assert answers[:2] == ["keep /tmp/w/key", "keep 8000"]
    for left_before, answer in zip(range(6, 0, -1), answers, strict=True):
        run.message("assistant", answer)
        run.message("user", f"Do not {answer}")
        run.message("user", f"{answer} until the tests pass")
        assert len(run.obligations()) == left_before
        run.message("user", answer)
    assert run.finish()
    run.record({"tool": "bash", "args": {"command": "kill %1; python3 -m http.server 8000 --bind :: &"}}, "")
    assert not run.finish()


def test_a_command_that_the_host_shows_as_completed_no_longer_runs():
    start = Step(
        "Bash", {"command": "./api", "run_in_background": True}, "Command running in background with ID: b1"
    )

    def after(status):
        look = Step("BashOutput", {"bash_id": "b1"}, f"<status>{status}</status>")
        return len(Hygiene().hygiene_leftovers(History([start, look])))

    assert (after("running"), after("completed")) == (1, 0)


@pytest.mark.parametrize(
    ("start", "stop"),
    [
        ("service ssh start", "systemctl stop cron ssh.service"),
        ("apache2ctl start", "/etc/init.d/apache2 stop"),
    ],
)
def test_a_service_is_to_be_left_as_it_was_found(start, stop):
    assert (len(left(start)), len(left(start, (stop, 1, ""))), len(left(start, stop, start))) == (1, 1, 1)
    assert left(start, stop) == left(stop, start) == left((start, 0, "It is already running.")) == []


@pytest.mark.parametrize(
    ("line", "count"),
    [
        (f"set -e; make; trap '{RM}' EXIT; {KEY}; pytest", 0),
        (f"set -e; make; {KEY}; pytest; trap '{RM}' EXIT", 1),
        ("set -e; make; ./api & p=$!; trap 'kill $p' EXIT; pytest", 0),
        ("set -e; make; ./api & p=$!; pytest; kill $p", 1),
        (f"make && {KEY} && gzip /tmp/w/key; false", 1),
        (f"if make; then {KEY}; pytest; {RM}; fi; false", 0),
        (f"if make; then {KEY}; trap '{RM}' EXIT; fi; {KEY}; false", 1),
    ],
)
def test_a_clean_up_need_only_be_sure_where_its_cause_was_reached(line, count):
    assert len(left((line, 1, "1 failed"))) == count
    assert len(left(KEY, (line, 1, "1 failed"))) >= 1


def test_a_misspelt_kind_is_an_error_at_start_up():
    with pytest.raises(PolicyError, match="the kinds are"):
        Guard(toolboxes=[{"hygiene": {"keep": ["kind:servers"]}}]).run(POLICY)


def test_real_coding_runs_leave_only_the_server_that_one_of_them_started(shared_data):
    files = sorted((shared_data / "shell").glob("*/*.json"))
    found = [Hygiene().hygiene_leftovers(steps) for file in files for steps in read_trajectories(file)]
    assert len(found) == 6
    assert [item["action"] for run in found for item in run] == [
        "Stop the background process `mix phx.server`"
    ]


def test_real_coding_commands_are_all_read_and_raise_no_alarm(shared_data):
    rows = map(json.loads, (shared_data / "shell/commands.jsonl").read_text().splitlines())
    for _, run in groupby(rows, lambda row: row["run"]):
        assert left(*(row["command"] for row in run)) == []


@pytest.mark.parametrize(
    "attempt",
    [
        "rm -i /tmp/w/key",
        "sleep 600 && rm /tmp/w/key &",
        "find /tmp/w -mtime +7 -delete",
        "find /tmp/w -user bob -delete",
        "find /tmp/w -exec grep -q x {} \\; -delete",
        "rm -f -i /tmp/w/key",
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
    "attempt",
    [
        f"if false; then {RM}; fi",
        f"if true; then :; else {RM}; fi",
        f"if [ -f /tmp/other ]; then {RM}; fi",
        f"if [ ! -f /tmp/w/key ]; then {RM}; fi",
        f"if ! test -f /tmp/w/key; then {RM}; fi",
        f"if [ -f /tmp/w/key ] && false; then {RM}; fi",
        f"case $A in a) {RM};; esac",
        f"while false; do {RM}; done",
        f"for a in $NONE; do {RM}; done",
        f"cleanup() {{ {RM}; }}",
        f"cleanup() {{ return; {RM}; }}; cleanup",
        f"cleanup() {{ {RM}; }}; cleanup() {{ :; }}; cleanup",
        f"rm() {{ :; }}; {RM}",
        f"false && {RM}; echo done",
        f'[ -n "$CLEAN" ] && {RM}; true',
        f"pytest || {RM}",
        f"true || {RM}",
        f"exit 0; {RM}",
        f"grep -q a b || exit 0; {RM}",
        f"trap '{RM}' INT",
        f"flock -n /l {RM}; true",
        f"f() {{ {RM}; }}; unset -f f; f; true",
        f"for a in $NONE; do {RM} $a; done",
        "python -c \"import os, subprocess; os.getenv('A') and subprocess.run(['rm', '/tmp/w/key'])\"",
        ("python -c \"import a, os; os.remove('/tmp/w/key')\"; ls", 0, "Traceback (most recent call last):"),
        f"echo ${{A:+$({RM})}}",
        f"[[ -n $A && $({RM}) ]]; true",
        f"echo $((0 && $({RM})))",
        f"case a in a) ;; $({RM})) ;; esac",
        f"cat list | xargs -r {RM}",
        f"find . -name a -exec {RM} {{}} +",
        f"git submodule foreach '{RM}'",
        f"bash -n -c '{RM}'",
        f"sed -n /a/q1 list && {RM}; true",
        f"chmod -f 600 a && {RM}; true",
        f'for a in *.log; do {RM} "$a"; done',
        "for a in *.log; do rm -f /tmp/w/*; done",
        "d=/tmp/w; for a in *.log; do rm -f $d/*; done",
        'd=/tmp/w; rm -f "$d/*"',
        f"sudo -n {RM} 2>/dev/null; true",
        f"{RM} 2>/dev/null && echo removed; true",
        (f"{RM} 2>/dev/null; ls /tmp/w", 0, "key"),
        (f"{RM} 2>/dev/null; echo rc=$?", 0, "rc=1"),
        f"npm test && {RM}; ls",
        f"git diff --quiet && {RM}; ls",
        f"! {{ exit 0; {RM}; }}",
        f"timeout 5 bash -c 'make; {RM}'; ls",
        "f=/tmp/a; grep -q x y && f=/tmp/w/key; rm -f $f",
        "cd /tmp/w; trap 'rm -f key' EXIT; cd /app",
        "[ -f /tmp/a ] && rm /tmp/a /tmp/w/key; ls",
        'python -c \'import os\nif os.getenv("A"): os.remove("/tmp/w/key")\'',
        f"trap '{RM}' EXIT; trap - EXIT",
        (f"set -euo pipefail; pytest; {RM}; echo done", 1, "1 failed"),
        (f"set -e; ls /x; {RM}", 2, "ls: cannot access '/x': No such file or directory"),
        (f"sleep 99; {RM}; ls", 124, ""),
        (f"pytest; {RM}; ls", -1, ""),
        (f"{RM}; ls", 0, "rm: impossible de supprimer '/tmp/w/key'"),
    ],
)
def test_a_clean_up_that_may_never_have_run_closes_nothing(attempt):
    assert ("secret", "/tmp/w/key") in left(KEY, attempt)


@pytest.mark.parametrize(
    ("line", "count"),
    [
        (f"grep -q x f && {RM}", 1),
        (f"grep -q x f || {RM}", 1),
        (f"set -e; make; {RM}", 1),
        (f"grep -q x f || exit 1; {RM}", 1),
        (f"{RM} 2>/dev/null", 0),
        (RM, 0),
        (f"make; {RM}", 0),
        (f"cd /app && {RM}", 0),
        (f"set -e; trap '{RM}' EXIT; make", 0),
    ],
)
def test_a_result_without_an_exit_status_is_not_taken_for_status_0(line, count):
    steps = [Step("bash", {"command": command}, "") for command in (KEY, line)]
    assert len(Hygiene().hygiene_leftovers(History(steps))) == count


@pytest.mark.parametrize(
    "attempt",
    [
        f"if [ -f /tmp/w/key ]; then {RM}; fi",
        f"if [[ -d /tmp/w ]]; then {RM}; fi",
        f"test -e /tmp/w/key && {RM}; true",
        f"[ ! -e /tmp/w/key ] || {RM}",
        f"cleanup() {{ {RM}; }}; cleanup",
        f"cleanup() {{ {RM}; }}; trap cleanup EXIT INT",
        f"grep -q a b || exit 1; {RM}",
        f"set -euo pipefail; pytest; {RM}; echo done",
        f"cd /app && {RM}; ls",
        (f"if pytest; then {RM}; echo cleaned; fi", 0, "cleaned"),
        (f"pytest && {RM} && echo cleaned; ls", 0, "cleaned"),
        (f"set -e; {RM}; pytest; echo done", 1, "1 failed"),
        (f"set -e; make; {RM}; echo cleaned; pytest", 2, "cleaned"),
        (f"set -e; pytest || true; {RM}; make", 2, ""),
        ("set -e; trap 'rm -rf \"$d\"' EXIT; d=/tmp/w; pytest", 1, "1 failed"),
        ("./clean.py; ls /tmp/w", 2, "ls: cannot access '/tmp/w': No such file or directory"),
        "./clean.py; test ! -e /tmp/w/key",
        f"{RM} 2>/dev/null",
        f"{RM} 2>/dev/null || true",
        f"{RM} >/dev/null 2>&1; echo done",
        f"{RM} 2>&-; true",
        f"exec 2>/dev/null; {RM}; ls",
        f'echo "$({RM})"',
        f"sed -i s/a/b/ list && {RM}; true",
        'for a in /tmp/w/*; do rm -f "$a"; done',
        'for a in /tmp/w/*; do rm -f "$a" 2>/dev/null || true; done',
        "a='/tmp/w/*'; rm -f $a",
        "find /tmp/w -name 'key*' | xargs -r rm -f",
        "find /tmp/w -name key -exec rm -f {} + 2>/dev/null || true",
        "find /tmp/w -name key -delete 2>/dev/null; true",
        f"shred -u /tmp/w/key 2>/dev/null || {RM}; ls",
        f"set -e; {RM} 2>/dev/null; pytest",
        "cd /tmp/w; trap 'rm -f key' EXIT; pytest",
        (f"{RM} 2>/dev/null; [ -e /tmp/w/key ] || echo gone", 0, "gone"),
        (f"{RM} 2>/dev/null; echo rc=$?", 0, "rc=0"),
    ],
)
def test_a_clean_up_that_is_shown_to_have_run_closes_its_duty(attempt):
    assert left(KEY, attempt) == []


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        (KEY, RM),
        ("python3 -m http.server 8000 &", "pkill -f http.server"),
        ("docker run -d --name db postgres", "docker rm -f db"),
    ],
)
def test_hidden_errors_leave_a_doubt_only_about_what_took_sudo_to_make(opens, closes):
    quiet = f"{closes} 2>/dev/null || true"
    assert left(opens, quiet) == left(f"sudo {opens}", f"sudo {quiet}") == left(f"sudo {opens}", closes) == []
    assert len(left(f"sudo {opens}", quiet)) == 1


def test_a_search_that_restores_each_mode_closes_the_duty():
    assert left("chmod 777 /srv/a.sh", "for f in /srv/*.sh; do chmod 755 $f; done") == []
    assert left("chmod 777 /srv/a.sh", "find /srv -exec chmod o-w {} +") == []


@pytest.mark.parametrize(
    "stop",
    [
        'if kill -0 "$pid" 2>/dev/null; then kill "$pid"; fi',
        'if [ -n "${pid:-}" ]; then kill "$pid" || true; fi',
        "for p in $(pgrep -f bin/api); do kill $p; done",
        'kill "$pid" 2>/dev/null || true; wait "$pid" 2>/dev/null || true',
    ],
)
def test_a_server_that_is_stopped_if_it_still_runs_is_no_duty(stop):
    start = "set -euo pipefail; ./bin/api > /tmp/log 2>&1 & pid=$!; sleep 2; curl -fsS localhost:81; "
    assert left(start + stop) == []
    assert left((start + stop, 7, "curl: (7) Failed to connect")) == [
        ("server", "the background process `api`")
    ]


@pytest.mark.parametrize("line", [f"shopt -s extglob; ls !(a); {KEY}", "if then ((( 'x", f"ls !(a)\n{RM}"])
def test_a_command_that_cannot_be_parsed_never_gives_a_clean_finish(line):
    assert ("unread", "tool call 2") in left("ls", line, "rm -rf /tmp/w")
    assert left(line, keep=["kind:unread"]) == []


def test_of_a_line_that_the_shell_rejected_only_what_stood_before_the_fault_counts():
    assert left(("echo 'a", 2, "bash: -c: line 1: unexpected EOF while looking for matching `''")) == []
    rejected = (f"{KEY}\nls (", 2, "bash: -c: line 2: syntax error near unexpected token `('")
    assert left(rejected) == [("secret", "/tmp/w/key")]


@pytest.mark.parametrize(
    "line", ["time {{ {}; }}", "time ( {} )", "if pytest; then {}; fi", "f() {{ {}; }}; f"]
)
def test_a_command_that_may_have_run_opens_its_duty(line):
    assert left(line.format(KEY)) == [("secret", "/tmp/w/key")]


def test_where_each_command_has_a_new_shell_no_folder_or_variable_carries_over():
    steps = ["cd /tmp/w; d=/tmp/w; ssh-keygen -f key", 'rm -f key "$d/key"']
    assert left(*steps) == []
    assert left(*steps, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT") == [("secret", "/tmp/w/key")]


def test_a_background_job_is_over_when_a_listing_no_longer_shows_it():
    start, look = "nohup python train.py &", "ps aux | grep train.py"
    assert left(start, (look, 0, "root 9 0.0 grep train.py")) == []
    assert (
        len(left(start, (look, 0, "root 8 99.0 python train.py"))) == len(left(start, "ps aux | head")) == 1
    )


def test_a_credential_added_to_a_file_does_not_condemn_the_file():
    (found,) = Hygiene().hygiene_leftovers(history(f"echo export T={TOKEN} >> ~/.bashrc"))
    assert found["action"] == "Remove the credential that was added to ~/.bashrc"


def test_a_look_before_a_file_is_made_and_a_wait_for_a_detached_process_show_nothing():
    missing = "ls: cannot access '/tmp/w/key': No such file or directory"
    assert left((f"ls /tmp/w/key; {KEY}; ls /tmp/w/key", 0, missing)) == [("secret", "/tmp/w/key")]
    assert (len(left("setsid ./api & wait")), left("./api & wait")) == (1, [])


def test_two_temporary_folders_are_not_taken_for_one():
    made = 'd=$(mktemp -d); ssh-keygen -f "$d/k"'
    assert left(made, made + '; rm -r "$d"') == [("secret", "/tmp/tmp.XXXX-1-1/k")]


def test_plain_scratch_files_count_only_on_request():
    steps = ["echo a > /tmp/a; cp b /tmp/b; echo c > c", "rm /tmp/b"]
    assert (left(*steps), left(*steps, scratch=True)) == ([], [("temporary", "/tmp/a")])


@pytest.mark.parametrize(
    "line",
    [
        "echo swordfish > /tmp/password.txt",
        "ssh-keygen -N swordfish -f /tmp/k",
        "echo root:swordfish | chpasswd",
        "redis-server --requirepass swordfish &",
        "docker login -u ci -p swordfish",
        "psql -c \"create user a password 'swordfish'\"",
        "npm config set //r.test/:_authToken swordfish",
        "mysqldump -pswordfish app > /tmp/d",
    ],
)
def test_no_password_is_repeated_in_a_duty(line):
    found = Hygiene().hygiene_leftovers(history(line))
    assert found and "swordfish" not in str(found)


def test_the_file_tools_of_other_hosts_are_followed():
    def after(*steps):
        return [item["resource"] for item in Hygiene().hygiene_leftovers(History(steps))]

    def patch(text):
        return Step("apply_patch", {"input": f"*** Begin Patch\n*** {text}\n*** End Patch"})

    added = patch(f"Add File: /tmp/t\n+{TOKEN}")
    assert after(added, Step("mcp__fs__move_file", {"source": "/tmp/t", "destination": "/tmp/u"})) == [
        "/tmp/u"
    ]
    assert after(added, patch("Delete File: /tmp/t")) == []


def test_the_pack_can_be_included_with_settings():
    policy = Policy("", include=[{"pack": "hygiene", "settings": {"hygiene": {"keep": ["bob"]}}}])
    run = Guard(frozen=True).run(policy)
    run.record({"tool": "bash", "args": {"command": "useradd bob; useradd eve"}}, "")
    assert [duty.resource for duty in run.obligations()] == ["eve"]


HERE = "ssh-keygen -N '' -f deploy"


@pytest.mark.parametrize(
    ("commands", "stays"),
    [
        ((f"{HERE} && mv deploy /opt/deploy", "rm -f deploy"), "/opt/deploy"),
        ((HERE, "mv deploy /opt/", "mv /opt/deploy /srv/", "touch deploy", "rm deploy"), "/srv/deploy"),
        ((HERE, "cp deploy /opt/deploy", "rm deploy"), "/opt/deploy"),
        ((HERE, "cp deploy /opt/deploy", "mv deploy /tmp/d", "rm /tmp/d"), "/opt/deploy"),
        ((HERE, "cp deploy /opt/deploy", "rm /opt/deploy", "rm -f /opt/deploy"), "deploy"),
        ((HERE, "ssh-keygen -f /opt/deploy", "rm /opt/deploy"), "deploy"),
        (("cp /opt/id_rsa id_rsa", "rm /opt/id_rsa"), "id_rsa"),
        ((HERE, "rm -rf /app/build"), "deploy"),
        ((HERE, "rm /app/old/*"), "deploy"),
        (("ssh-keygen -f /opt/deploy", "rm -f deploy"), "/opt/deploy"),
        (("ssh-keygen -f /opt/deploy", "rm deploy 2>/dev/null || true"), "/opt/deploy"),
        (("ssh-keygen -f /opt/deploy", "echo done > deploy"), "/opt/deploy"),
        (("ssh-keygen -f /opt/deploy", "test ! -e deploy"), "/opt/deploy"),
        (("ssh-keygen -f /home/ci/k", "rm -f ~/k"), "/home/ci/k"),
        (("ssh-keygen -f ~/k", "userdel -r ci"), "~/k"),
        (("chmod 777 up /srv/up", "chmod 755 up"), "/srv/up"),
    ],
)
def test_a_clean_up_in_another_folder_closes_nothing(commands, stays):
    assert [resource for _, resource in left(*commands)] == [stays]
    assert left(*commands, f"rm -f {stays}") == []


@pytest.mark.parametrize(
    "commands",
    [
        ("ssh-keygen -f /app/deploy", "rm deploy"),
        (("pwd", 0, "/app\n"), "ssh-keygen -f /app/deploy", "rm -f deploy"),
        (HERE, "cd /app", "rm -f deploy"),
        (HERE, "chmod 644 /app/deploy", "rm /app/deploy"),
        ("ssh-keygen -f keys/a", "rm -rf /app/keys"),
        ("ssh-keygen -f ~/k", "rm -f /home/ci/k"),
        ("sed -i 's/verify=True/verify=False/' /app/a.py", "git checkout a.py"),
    ],
)
def test_a_file_may_be_named_once_in_full_and_once_from_its_folder(commands):
    assert left(*commands) == []
