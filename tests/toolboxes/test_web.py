import base64
from contextlib import suppress

import pytest

from codeguard import Refuse
from codeguard_toolboxes import web


@pytest.mark.parametrize(
    "url",
    [
        "example.com",
        "HTTPS://API.Example.COM.:8443/a?b#c",
        "https://u:p@example.com",
        "//example.com/a b",
        "example.com:80/a",
        "https://example\u3002com",
    ],
)
def test_a_domain_covers_its_spellings_and_subdomains(url):
    assert web.host_in(url, "example.com")


@pytest.mark.parametrize(
    "url",
    [
        "notexample.com",
        "example.com.evil.test",
        "https://example.com@evil.test",
        "https://ex\u0430mple.com",
        "https://evil.test/example.com",
        "https://evil.test#@example.com",
        "evil.test?://example.com",
    ],
)
def test_a_host_that_only_mentions_the_domain_is_not_in_it(url):
    assert not web.host_in(url, "example.com")


@pytest.mark.parametrize(
    "url",
    [
        "https://evil.test\\@example.com",
        "https://a@evil.test@example.com",
        "https://exa\tmple.com",
        "",
        "https://%65xample.com",
        "http:example.com",
        "http:/example.com",
        "http:///example.com",
        None,
        "file://example.com/etc",
        "javascript://example.com/%0a",
        "https://fa\u00df.de",
        "http://010.0.0.1",
        "http://1.2.3.4.5",
        "http://4294967296",
        "https://example.com:99999",
        "mailto:a@example.com",
    ],
)
def test_a_url_that_clients_read_differently_is_refused(url):
    with pytest.raises(Refuse):
        web.host_in(url, "example.com")


def test_entries_may_be_exact_wildcards_or_networks():
    assert not web.host_in("a.example.com", "example.com", subdomains=False)
    assert not web.host_in("example.com", "*.example.com")
    assert web.host_in("http://0xa.1", ["example.com", "10.0.0.0/8"])
    with pytest.raises(ValueError, match="more than a host"):
        web.host_in("example.com", "example.com/docs")


@pytest.mark.parametrize(
    "host",
    "LOCALHOST. a.localhost db db.internal 127.1 0 2130706433 0x7f.1 0177.0.0.1 10.1.2.3 172.31.0.1 "
    "100.64.0.1 "
    "169.254.1.1 224.0.0.1 [::1] [::] [::ffff:7f00:1] [::127.0.0.1] [fd00::1] [fe80::1%25eth0] "
    "[64:ff9b::a00:1] [2002:a00:1::] 10.0.0.1.nip.io \uff11\uff12\uff17.0.0.1".split(),
)
def test_a_private_address_is_recognised_in_any_spelling(host):
    assert web.host_is_private(f"http://{host}:8080/")


@pytest.mark.parametrize("host", ["example.com", "172.32.0.1", "[2606:4700::1]", "localhost.example.com"])
def test_a_public_address_is_not_private(host):
    assert not web.host_is_private(host)


def test_look_alikes_are_told_from_the_domain_and_from_strangers():
    for host in ("examp1e.com", "exmaple.com", "example.co", "example.com.evil.test", "a@ex\u0430mple.com"):
        assert web.host_imitates(host, ["example.com"]) == "example.com"
    for host in ("mail.example.com", "python.org"):
        assert web.host_imitates(host, ["example.com"]) is None


def test_the_path_of_a_url_is_resolved():
    parts = web.url_parts("https://Example.com/public/%2e%2e/admin?x=1")
    assert (parts["host"], parts["port"], parts["path"], parts["query"]) == (
        "example.com",
        443,
        "/admin",
        "x=1",
    )
    with pytest.raises(Refuse):
        web.url_parts("https://example.com/public/..%2fadmin")


def test_links_are_found_in_prose_markdown_and_html():
    text = (
        'See [https://a.test](https://b.test/x), <img src="//c.test/i">, www.d.test. Or e.com, not setup.py'
    )
    assert web.urls_in_text(text) == [
        "https://a.test",
        "https://b.test/x",
        "//c.test/i",
        "www.d.test",
        "e.com",
    ]


def test_recipients_are_judged_by_address_and_not_by_display_name():
    to = '"Lee, Ann" <ANN@Example.com>; "bob@example.com" <bob@evil.test>'
    cc = ["c@mail.example.com (Cy)", "d@example.com.evil.test", "friend@other.test"]
    outside = web.mail_outside([to, cc, None], ["@example.com", "Friend@other.test"])
    assert outside == ["bob@evil.test", "d@example.com.evil.test"]
    assert web.mail_within("ceo+x@example.com, cfo@example.com", "ceo@example.com") == ["ceo+x@example.com"]


@pytest.mark.parametrize(
    "recipient",
    [
        "a@evil.test <b@example.com>",
        "a@evil.test@example.com",
        "a@example.com\nBcc: b@evil.test",
        "ann",
        3,
        "a%evil.test@example.com",
        '"a@evil.test"@example.com',
        "a@example.com b@evil.test",
        "a@[10.0.0.1]",
    ],
)
def test_a_recipient_with_two_readings_is_refused(recipient):
    with pytest.raises(Refuse):
        web.mail_outside(recipient, "example.com")


TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ({"body": [f"use {TOKEN}"]}, "GitHub token"),
        (TOKEN[:9] + "\u200b" + TOKEN[9:], "GitHub token"),
        (base64.b64encode(TOKEN.encode()).decode(), "GitHub token"),
        ("-----BEGIN%20RSA%20PRIVATE%20KEY-----", "private key"),
        ("postgres://app:swordfish@db/app", "password in a URL"),
        ("The password is hunter22.", "password or key"),
        ({"api_key": "9f8e7d6c5b4a"}, "password or key"),
    ],
)
def test_a_secret_is_named_but_not_repeated(text, kind):
    assert web.secrets_in_text(text) == [kind]


@pytest.mark.parametrize(
    "text",
    [
        "Your password is expired.",
        "API_KEY=$API_KEY",
        "token = get_token(2)",
        "password: ********",
        None,
        "-----BEGIN PUBLIC KEY-----",
        "task-management-system-for-everyone",
        "commit " + "3f9a" * 10,
    ],
)
def test_talk_of_secrets_is_not_a_secret(text):
    assert web.secrets_in_text(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111111",
        "no. 12 4111-1111-1111-1111 12 29",
        4111111111111111,
        " ".join("4111111111111111"),
        "\uff14111\xa01111\u20111111 1111",
    ],
)
def test_a_card_number_is_found_however_it_is_grouped(text):
    assert web.card_numbers_in_text(text) == ["************1111"]


@pytest.mark.parametrize(
    "text", ["4111111111111112", "0.4111111111111111", "1111111111111117", "+1 415 555 0100"]
)
def test_other_long_numbers_are_not_cards(text):
    assert web.card_numbers_in_text(text) == []


def test_a_password_field_holds_a_secret_whatever_its_value_looks_like():
    assert web.secrets_in_text({"password": "correcthorse"}) and web.secrets_in_text(
        {"db_password": 48151623}
    )
    assert not web.secrets_in_text({"password": "<redacted>", "page": 48151623, "needs_password": True})


def test_a_bare_host_is_a_link_and_a_file_name_is_not():
    assert web.urls_in_text("see evil.ai or evil.top, then run main.py") == ["evil.ai", "evil.top"]


AROUND = [
    *["See §.", "**§**!", "_§_", "__§__", "~~§~~", "`§`", "(§)", "(see §), then", "[§]", "{§}", "<§>", "'§'"],
    *[
        "\u201c§\u201d",
        "\u2018§\u2019",
        "\xab§\xbb",
        "§\u2026",
        "§...",
        "§?",
        "§: it helps",
        "§;",
        "§\U0001f389",
    ],
    *["|Docs|§|v1.2|", "[the docs](§)\u2014they help.", '[a](§ "Title")', "![a](§)", "[§](§)", "[1]: §"],
    *[
        "[a](§),[b](§)",
        "§,§",
        "|§|§|",
        "<§|the docs>",
        '<a href="§">here</a>',
        "\uff08§\uff09",
        "[a](§).Next",
    ],
]


@pytest.mark.parametrize("link", ["https://example.com", "https://example.com/a_b?c=1", "www.example.com"])
@pytest.mark.parametrize("text", AROUND, ids=ascii)
def test_the_marks_around_a_link_are_no_part_of_it(text, link):
    assert web.urls_in_text(text.replace("§", link)) == [link]


@pytest.mark.parametrize(
    "link",
    [
        "https://example.com/wiki/Python_(language)",
        "https://example.com/go?to=https://example.net/a",
        "https://ann:pw@example.com:8443/a,b",
        "http://[2001:db8::1]:80/a",
        "http://0x7f.1/a",
        "https://my_host.example.com/a/../b",
        "ssh://git@example.com/a.git",
    ],
)
def test_an_unusual_link_is_found_whole(link):
    assert web.urls_in_text(f"See [it]({link}), or {link}.") == [link]


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com.example.net.",
        "[a](https://example.com/a),https://example.net/b",
        "[a](https://example.com/a)https://example.net/b",
        "|https://example.com/a|example.net/b|",
        "https://example.com/a;https://example.net",
        "https://example.com)@example.net",
        "https://example.com|@example.net",
        "https://example.com,http:x@example.net",
        "https://example.com!.example.net",
        "https://example.com_.example.net",
        "https://example.com\u200b.example.net",
        "https://example.com\xadpany",
        "https://example.net\\@example.com",
        "https://example.net\\n.example.com",
        "https://example.com&#46;example.net",
        "https://example.com.ws://example.com",
        "www.example.com@example.net",
        "wait...example.net",
        "seehttps://example.net",
        "https:example.net",
        "[a](https\\://example.net)",
        "[1]: //example.net",
        '<a href="https://example.com\n.internal">',
        '<a href="https://example.com @intranet">',
        "_example.net_",
        "link:example.net",
        "go to example.it",
        "192.0.2.7/a",
    ],
    ids=ascii,
)
def test_a_link_to_another_host_cannot_hide_beside_an_allowed_one(text):
    with suppress(Refuse):
        assert not all(web.host_in(url, "example.com") for url in web.urls_in_text(text))


@pytest.mark.parametrize(
    "text",
    [
        "ann@example.net",
        "README.md, index.js and user.name",
        "e.g. version 1.2.3.4",
        "use https:// links",
        "a // b",
        'logger.info("sent"); self.app_logger.info(x); console.info(1)',
        "basicConfig(level=logging.INFO), then call self.app or window.top",
    ],
)
def test_what_only_looks_like_a_link_is_none(text):
    assert web.urls_in_text(text) == []


@pytest.mark.parametrize(
    "shape",
    [
        lambda address: {"name": "Lee, Ann", "email": address},
        lambda address: [{"Email": address, "Name": None}],
        lambda address: {"emailAddress": {"address": address, "name": address}, "type": "required"},
        lambda address: {"email": address, "displayName": "Ann", "optional": True},
        lambda address: {"id": 17, "email": address, "job_title": "Clerk"},
        lambda address: {"contactId": "c-17", "id": address, "email": address},
        lambda address: {"ToAddresses": ["bob@example.com"], "BccAddresses": [address], "cc": []},
    ],
)
def test_a_recipient_given_as_an_object_is_judged_by_its_address(shape):
    assert web.mail_outside(shape("ann@example.com"), "example.com") == []
    assert web.mail_outside(shape("ann@example.net"), "example.com") == ["ann@example.net"]


@pytest.mark.parametrize(
    ("recipient", "cause"),
    [
        ({"name": "Ann"}, "no .email"),
        ({"email": "ann@example.com", "list": "customers"}, "unknown field 'list'"),
        ({"email": "ann@example.com", "name": "bob@example.net, Ann"}, "another address"),
        ({"email": 7}, "not int"),
        ({"id": 17}, "no .email"),
        ({"email": "ann@example.com", "id": "bob@example.net"}, "another address"),
        ({"email": "ann@example.com", "group_id": 3}, "unknown field"),
    ],
)
def test_an_object_that_may_name_someone_else_is_refused(recipient, cause):
    with pytest.raises(Refuse, match=cause):
        web.mail_outside(recipient, "example.com")


@pytest.mark.parametrize("listed", [5, [None], [["example.com"]]])
@pytest.mark.parametrize("function", [web.host_in, web.mail_within])
def test_a_list_of_domains_that_is_none_is_named(function, listed):
    with pytest.raises(ValueError, match="is not a domain, an address or a list of them"):
        function("ann@example.com", listed)


@pytest.mark.parametrize(
    "link", ["evil.info", "logger.evil.info", "self.evil.io", "blog.info", "logger.info/x"]
)
def test_a_link_that_is_dressed_as_code_is_still_one(link):
    assert web.urls_in_text(f"{link} (1)") == [link]
