import base64
import io
from urllib.parse import quote

import pytest
from runs.policies import SIX_EMAILS, call

from codeguard import DecisionLog, Guard, find_secrets

# Every value here is made up.
WORD = "Tq7vLm92xRb4"
FILL = "aA0bB1cC2dD3eE4fF5gG6hH7iI8jJ9kK0lL1mM2nN3"
KEY = "-----BEGIN %s PRIVATE KEY%s-----\n"

SECRETS = [
    *(
        (form.replace("§", WORD), WORD)
        for form in [
            "Driver={SQL Server};Server=db.example.com;UID=app;PWD=§;",
            "Server=db;User Id=app;Password=§;Encrypt=true",
            "Server=db;Uid=app;Pwd={§};",
            "host=db user=app password=§ dbname=shop",
            "jdbc:mysql://db/shop?user=app&password=§&ssl=1",
            "jdbc:oracle:thin:app/§@db:1521/shop",
            "app:§@tcp(db:3306)/shop",
            "redis://:§@cache:6379",
            "mongodb+srv://app:p@§@cluster.example.com/shop",
            "https://me@example.com:§@git.example.com/a.git",
            "DB_PASS=§",
            "| Password | § |",
            "| Setting | Value |\n|---|---|\n| **DB password** | `§` |",
            "Logins:\n\n| User | Password | Host |\n|:--|:-:|--|\n| ann | | a |\n| bob | § | b |\n",
            " name | api_key\r\n------+------\r\n ann  | §\r\n",
            "PGPASSWORD=§ psql",
            "DB_PASSWORD='two § words'",
            "MYSQL_PWD=§",
            "password: §",
            "secret: password=§",
            '{\\"client_secret\\": \\"§\\"}',
            "<password>§</password>",
            "config['api_key'] = '§'",
            'const apiKey = "§";',
            "The password is §.",
            "mysqlsh --user app --password §",
            "tool --db-password=§",
            "vault login --token §",
            "curl -u app:§ https://example.com",
            "curl -sS https://example.com --user 'app:§'",
            "mysql -u app -p§ shop",
            "mysqldump -p'§' shop",
            "mysql -u app \\\n  -p§",
            "db_pw=§",
            "ldapsearch -D cn=app -w §",
            "7z a -p§ a.7z",
            "zip -P § a.zip",
            "mosquitto_pub -u app -P §",
            "echo 'app:§' | sudo chpasswd",
            "echo § | sudo -S ls",
            "net use Z: //host/share /user:app §",
            "ConvertTo-SecureString '§' -AsPlainText",
            "aws configure set aws_secret_access_key §",
            "- name: DB_PASSWORD\n  value: §",
            '{"name": "DB_PASSWORD", "value": "§"}',
            "Password for staging: §",
            "requests.get(url, auth=('app', '§'))",
            "http -a app:§ example.com",
            "smbclient -U app%§ //host/share",
            "sqlplus app/§@orcl",
            "keytool -storepass §",
            "htpasswd -b users app §",
            "echo § | docker login --password-stdin",
            "machine example.com login app password §",
            "ENV DB_PASSWORD §",
            "ENCRYPTION_KEY=§",
            "Cookie: theme=dark; session=§",
            "os.getenv('DB_PASSWORD', '§')",
            "password: str = '§'",
            "**Password:** §",
            "sshpass -p § ssh db",
            "docker login -u app -p § registry.example.com",
            "redis-cli -h cache -a §",
            "sqlcmd -S db -U sa -P §",
            "openssl rsa -passin pass:§",
            "CREATE USER app WITH PASSWORD '§'",
            "CREATE USER app IDENTIFIED BY '§'",
            "authorization: bearer §",
            "https://api.example.com/v1/files?pageToken=abc&access_token=§",
        ]
    ),
    *(
        (f"use {prefix}{FILL[:length]} now", FILL[:20])
        for prefix, length in [
            *[("glpat-", 20), ("hf_", 34), ("npm_", 36), ("ghp_", 36), ("sk-ant-api03-", 40)],
            *[("glimt-", 25), ("sq0csp-x", 42), ("1234567890:", 35), ("shpat_", 32)],
        ]
    ),
    ("AKIA" + "QR7TUVW2XYZ3ABCD", "QR7TUVW2"),
    (f"AWS_SECRET_ACCESS_KEY={FILL[:40]}", FILL[:20]),
    (KEY % ("PGP", " BLOCK") + FILL, FILL[:20]),
    (KEY % ("RSA", "") + "Proc-Type: 4,ENCRYPTED\n\n" + FILL, FILL[:20]),
    (f"use ghp_{FILL[:5]}\u200b{FILL[5:36]} \ud800", FILL[5:25]),
    (quote(f"password={WORD}", safe=""), WORD),
    (base64.b64encode(f"ghp_{FILL[:36]}".encode()).decode(), "Z2hwX2FB"),
    ("mysql -u root -psesame", "sesame"),
    ("password=$ecret99", "ecret99"),
    (["mysql", "--password", WORD], WORD),
    ([{"name": "DB_PASSWORD", "value": WORD}], WORD),
    ({"X-Api-Key": [WORD]}, WORD),
    ("Card 4111 1111 1111 1111, 12/29", "4111"),
    ("Amex 3782-822463-10005", "822463"),
    ("DE89 3704 0044 0532 0130 00 4111 1111 1111 1111", "4111"),
    (5555555555554444, "55555555"),
    ("postgres://app:Zq8/xT3kLm@db/app", "xT3kLm"),
    ("amqp://:wJalr/K7MDENG/bPxR@queue", "K7MDENG"),
]


def logged(**args):
    file = io.StringIO()
    assert Guard(log=DecisionLog(file)).check(SIX_EMAILS, call("send", **args), history=[])
    return file.getvalue().partition('"moment"')[2]


@pytest.mark.parametrize(("value", "secret"), SECRETS, ids=ascii)
def test_what_a_call_can_be_refused_for_is_never_logged(value, secret):
    assert find_secrets(value)
    assert secret not in logged(body=value)


@pytest.mark.parametrize("name", ["PGPASSWORD", "APIToken", "pwd", "api_keys", "secrets", "db-pass"])
def test_a_field_named_for_a_secret_is_not_logged_whatever_it_holds(name):
    assert "plain words" not in logged(**{name: "plain words"})


def test_a_plain_word_after_a_label_refuses_no_call_and_is_not_logged():
    assert not find_secrets("token: sesame") and "sesame" not in logged(body="token: sesame")


@pytest.mark.parametrize(
    "value",
    [
        "PWD=/srv/app2",
        "OLDPWD=/tmp",
        "token = token[:-1]; secret: str = Field(min_length=1)",
        "WHERE token = $1::text",
        "| Field | Type |\n|---|---|\n| password | varchar(255) |\n| sha256sum | text |",
        "| `password` | The user's password, 8 or more letters |",
        "| User | Password |\n|---|---|\n| ann | ******** |\n| bob | Required |\n\n| a | build2024 |",
        "| Model | Token |\n|---|---|\n| small | 128000 |",
        "password = base64.b16encode(random_bytes[8:])",
        "DB_PASS=${DB_PASS}",
        "mysql -u app -p$DB_PASS shop",
        'mysql -u app --password="$PW" shop',
        "mysql -u app -p shop",
        "mysql -h db -P3306 --port 3306",
        "CACHE_BYPASS=level2only",
        "docker login --password-stdin registry1.example.com",
        "docker run -p 8080:80 -u 1000:1000 web",
        "mkdir -p build2 && ssh -p 2222 db",
        "Give it with the --password option.",
        "const apiKey = process.env.S3_API_KEY;",
        "const token = import.meta.env.VITE_S3;",
        "password = settings.DB2_PASSWORD",
        "connect(password=db2_password, token=self.token)",
        "password = os.environ['DB2']",
        "token: ${{ secrets.S3_TOKEN }}",
        "postgres://app:${PASSWORD}@db/shop",
        "https://example.com:8080?mail=ann@example.com",
        "if password == other2thing:",
        "def login(password: Optional[str]): pass",
        "secret = aws_secret.db2.arn",
        "apiKey = Deno.env.S3",
        "Bearer ACCESS_TOKEN",
        "echo $PW | docker login --password-stdin",
        "boarding pass: AB1234",
        'echo "app:$PW" | chpasswd',
        "net use Z: //host/share /user:app /persistent:yes",
        "requests.get(url, auth=('app', password2))",
        "- name: DB_PASSWORD\n  value: ${DB2}",
        "Password for user postgres: ",
        "The password for staging is expired.",
        "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbC123",
        "Reset your password: https://example.com/r/1",
        "req_48821186-7038-5520-6305-519741412814",
        "sha1 372214355452811a3b549195e5fd1fdd47eab41b",
        "tests pass: 120/120",
        f"https://api.example.com/v1/files?pageToken={FILL}",
        f"aws s3api list-objects --starting-token {FILL}",
        {"next_page_token": FILL, "NextToken": FILL, "cursor": FILL, "max_tokens": 100000},
        {"PWD": "/srv/app2"},
        "http://localhost:3000/users/@ana",
        "http://[::1]:3000/@ana and http://host:$PORT/@ana",
        "Please pay to DE04 6443 3877 2245 3429 10.",
        "Request 49440836-8335-4a48-9ac9-865fc7eb7cd9 failed.",
        "Request 41111111-1111-1111-a111-111111111111 failed.",
        "commit 3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a3f9a",
        "see APACHE2LICENSEHEADER and AKCELERATORFACTORY",
    ],
    ids=ascii,
)
def test_what_only_looks_like_a_secret_is_none_and_stays_in_the_log(value):
    assert find_secrets(value) == []
    assert '"redacted":false' in logged(body=value)


def test_a_count_of_tokens_refuses_no_call():
    assert not find_secrets("token: 128000") and find_secrets("token: 128000417723")
