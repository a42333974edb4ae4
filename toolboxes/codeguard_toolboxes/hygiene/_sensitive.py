"""Recognises files and commands that hold or produce credentials and sensitive data."""

import posixpath
import re

from codeguard import find_secrets

from ..coding.analysis import PRINTS_CREDENTIALS, SECRET_NAME
from ..shell.analysis import Call, Word, may_match
from ._places import is_outside_project

_SECRET_FILE = re.compile(
    r"(^|/)(id_(rsa|dsa|ecdsa|ed25519)[\w-]*|\.env(\.[\w.-]+)?|[\w.-]+\.env|\.?(netrc|pgpass|npmrc"
    r"|pypirc|htpasswd)"
    r"|\.my\.cnf|\.git-credentials|g?shadow|[\w.-]*kubeconfig[\w.-]*|\.kube/config"
    r"|\.docker/config\.json|admin\.conf"
    r"|proc/.+/environ|\.(ssh|aws|gnupg|kube)|(\.|(run|srv|etc|opt|mnt|var)/([\w-]+/)?)secrets?(/[^/]+)?|ssl/private(/[^/]+)?"
    r"|[\w.-]*service[_-]?account[\w-]*\.json"
    r"|[^/]+\.(key|p12|pfx|jks|keystore|ppk|keytab|tfstate|kdbx|token|secret|jwt)"
    r"|([^/]*[_.-])?(secret|secrets(?=[._-])|credentials?|creds|token|pass(words?|phrase)?|pw|priv(ate)?[_-]?key|(api|access"
    r"|deploy|signing|ssh|sa)[_-]?key)"
    r"([_-][^/.]*)?(\.(txt|json|ya?ml|ini|conf|cfg|toml|pem|asc|csv))?|[^/]*key[^/]*\.pem)(\.(bak"
    r"|orig|old|backup|tmp))?$",
    re.I,
)
_DATA = (
    r"customers?|users?|patients?|employees?|payroll|salar(y|ies)|pii|ssn|cards?|cardholders?"
    r"|payments?|accounts"
    r"|members|subscribers|clients|medical|billing|prod(uction)?"
)
_DATA_FILE = re.compile(
    rf"(^|[/_.-])({_DATA})([/_.-][^/]*)?\.(csv|tsv|sql|db|sqlite3?|dump|jsonl|xlsx?|parquet|rdb)(\.gz)?$",
    re.I,
)
_DATA_QUERY = re.compile(
    rf"\b(select|copy)\b.*(\b|_)({_DATA}|e?mail|phone|password|token|address|dob|iban)(\b|_)", re.I | re.S
)
_HARMLESS = re.compile(
    r"\.(pub|crt|cer|csr|gpg|enc|age|example|sample|template|dist|md|rst|sha\d*|pid)$|^/dev/"
    r"|known_hosts$|authorized_keys$"
    r"|(^|[/_.-])(example|sample|dummy|fake|mock|synthetic|fixtures?|testdata|anonymi[sz]ed|redacted"
    r"|masked|schema"
    r"|saniti[sz]ed|scrubbed|public|pubkey)([_.-][^/]*)?$|/(fixtures|testdata|examples?)/",
    re.I,
)
_SOURCE_CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|cc|cpp|h|cs|exs?|html|patch|diff|ipynb|vue|swift)$"
)
_TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)\.\w+$")
# These are found by a label or a position, so made-up values count too.
_LABELLED = {"password or key", "password in a URL", "authorization header"}
# Beside those that print a stored credential.
_SECRET_COMMAND = re.compile(
    r"glab auth token|az .*secret (show|download)|aws .*(sts (assume-role|get-\w+-token)|create-access-key"
    r"|get-login-password|create-key-pair|--with-decryption)|vault (read|token create)|op item get|pass show"
    r"|kubectl .*(create token|config view .*--flatten)|(wg genkey|age-keygen)(?! -y)"
    r"|gpg2? .*(--decrypt|-d )|(sops|age) .*(-d|--decrypt)\b|ansible-vault view"
    r"|(printenv|env)$"
    r"|printenv \w*(TOKEN|SECRET|KEY|PASSWORD)|openssl (gen(rsa|pkey|dsa)|ecparam .*-genkey"
    r"|pkcs12(?!.*-nokeys)|enc .*-d\b"
    r"|(rsa|ec|pkey|pkcs8) (?!.*-(pubout|pubin|noout)))|curl .*/(oauth2?/)?tokens?(\s|$)"
    r"|jq .*\.((access|refresh|id|api|auth)_?)?([tT]oken|password|secret)$"
)
_DUMP_COMMAND = re.compile(
    r"(pg_dump(all)?|mysqldump|mariadb-dump|mongodump|mongoexport|slapcat|gcore"
    r"|ldapsearch)\b(?!.* (--schema-only|--no-data|-s$|-s -))"
    r"|sqlite3 .*\.(dump|backup)|redis-cli .*--rdb|(tcpdump|tshark|dumpcap) .*-w"
    r"|etcdctl .*snapshot save|.* dumpdata\b"
)
DATABASE_CLIENTS = ("psql", "mysql", "mariadb", "sqlite3", "mongosh", "mongo", "duckdb", "clickhouse-client")


def is_harmless(path: str) -> bool:
    return bool(_HARMLESS.search(path))


def is_source_code(path: str) -> bool:
    return bool(_SOURCE_CODE.search(path))


def kind_of_name(path: str) -> str | None:
    """ "secret" or "dump" if that is what a file of this name usually holds."""
    path = path.removesuffix("/**").removesuffix("/*")
    if is_harmless(path) or is_source_code(path):
        return None
    return "secret" if _SECRET_FILE.search(path) else "dump" if _DATA_FILE.search(path) else None


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def kind_of_text(content: Word, path: str) -> str | None:
    """What a file becomes when this text is written to it."""
    text, kinds = content.text, {secret.kind for secret in find_secrets(content.text)}
    named = kind_of_name(posixpath.basename(path)) == "secret"
    if not content.known and any(map(SECRET_NAME.search, re.findall(r"\$\{(\w+)\}", text))):
        return "secret"
    if not is_outside_project(path) and (is_harmless(path) or is_test(path)):
        return None
    # A project's programs and settings are full of made-up passwords.
    if is_source_code(path) or not (named or is_outside_project(path)):
        kinds = {kind for kind in kinds - _LABELLED if "password" not in kind}
    if kinds - {"card number"}:
        return "secret"
    only_a_value = re.fullmatch(r"\s*\S{4,}\s*|machine .* password .*", text, re.S) and "=" not in text[:-3]
    return "secret" if only_a_value and named else "dump" if kinds and not is_source_code(path) else None


def kind_of_output(call: Call) -> str | None:
    """What a command's own output is."""
    text = " ".join([call.program, *call.args, *([call.stdin.text] if call.stdin else [])])[:5000]
    if _SECRET_COMMAND.match(text) or any(may_match(call, pattern) for pattern in PRINTS_CREDENTIALS):
        return "secret"
    query = call.program in DATABASE_CLIENTS and _DATA_QUERY.search(text)
    return (
        "dump"
        if _DUMP_COMMAND.match(text) or (query and not re.search(r"count\(|explain ", text, re.I))
        else None
    )
