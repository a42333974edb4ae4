import html
import json
import re
import shutil
from pathlib import Path

import pytest
from commands import run_codeguard

from codeguard import Policy, PolicyError
from codeguard._review.editing import add_to_policy
from codeguard.bench import parse_case

OLD = "{action: {tool: pay, args: {}}, expect: allow}"
ARGS = {"to": "Zoë \u2028\u201cZ\u201d 😀", "no": "NO", "n": "1e3", "a b": [None, True, 0.1, 1e21]}
NEW = parse_case({"action": {"tool": "pay", "args": ARGS}, "expect": "deny", "why": "a: b # c"}, "")
BODY = "# Café  \n\n* No\xa0cash.\t\n"


def is_subsequence(short, long):
    rest = iter(long)
    return all(item in rest for item in short)


@pytest.mark.parametrize(
    "front",
    [
        "",
        "---\n---\n",
        "---\n# mine\nshadow: true  # for now\n---\n",
        "---\nexamples:\n---\n",
        "---\nexamples:  # later\nshadow: true\n---\n",
        f"---\nexamples:\n- {OLD}  # old\n\n# about shadow\nshadow: true\n---\n",
        f"\n---\n  examples:\n      - {OLD}\n  shadow: true\n...\n",
        "---\nexamples:\n  - action: go\n    expect: deny\n    why: |\n      two\n      lines\n---\n",
        f"---\nexamples: [{OLD},]  # flow\n---\n",
        f"---\nexamples: {OLD}\n---\n",
        "---\nexamples: more.yaml\n---\n",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_adding_examples_only_inserts_and_keeps_encoding_and_line_ends(tmp_path, front, encoding, newline):
    (tmp_path / "more.yaml").write_text(f"- {OLD}")
    path = tmp_path / "p.md"
    path.write_text(front + BODY, encoding, newline=newline)
    before, examples = path.read_bytes(), Policy.load(path).examples
    add_to_policy(path, [NEW])
    text = path.read_bytes().decode(encoding)
    assert Policy.load(path).examples == (*examples, NEW)
    assert is_subsequence(before, path.read_bytes())
    assert text.endswith(BODY.replace("\n", newline))
    assert text.count("\n") == text.count(newline)


def test_an_empty_list_of_examples_is_filled_through_a_link(tmp_path):
    (tmp_path / "real.md").write_text("---\nexamples: []\n---\nNo cash.")
    (tmp_path / "p.md").symlink_to("real.md")
    add_to_policy(tmp_path / "p.md", [NEW])
    assert (tmp_path / "p.md").is_symlink()
    assert Policy.load(tmp_path / "real.md").examples == (NEW,)


def test_front_matter_that_cannot_be_extended_is_left_alone_and_the_answers_are_shown(tmp_path):
    (tmp_path / "p.md").write_text(text := "---\n{shadow: true}\n---\nNo cash.")
    with pytest.raises(PolicyError, match="expect: deny"):
        add_to_policy(tmp_path / "p.md", [NEW])
    assert (tmp_path / "p.md").read_text() == text


def test_answers_of_both_kinds_are_added_together_or_shown_together(tmp_path):
    path, accepted = tmp_path / "p.md", [{"reason": "talk", "sentences": ["No cash."]}]
    path.write_text(text := "---\nexamples: []\naccepted: &none []\nlookups: *none\n---\nNo cash.")
    with pytest.raises(PolicyError, match=r"(?s)expect: deny.*reason: .talk"):
        add_to_policy(path, [NEW], accepted)
    assert path.read_text() == text
    path.write_text("No cash.")
    add_to_policy(path, [NEW], accepted)
    assert Policy.load(path).examples == (NEW,) and 'reason: "talk"' in path.read_text()


def test_a_full_disk_loses_neither_the_policy_nor_the_answers(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "p.md").write_text("No cash.")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(PolicyError, match=r"(?s)No space.*expect: deny"):
        add_to_policy(tmp_path / "p.md", [NEW])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["No cash."]


def remembered():
    return [each["policy"] for each in json.loads(run_codeguard("memory", "list", "--own", "--json").stdout)]


def test_confirmed_cases_become_examples_and_an_approved_rule_is_remembered(cli):
    result = cli("review", "policy.md", "--confirm", "--rule", "refund-cap", input="y\n" * 30)
    assert result.exit_code == 0
    assert len(Policy.load("policy.md").examples) > 4
    assert cli("test", "policy.md").exit_code == 0
    assert remembered() == ["Never refund more than $500."]
    again = cli("review", "policy.md", "--confirm", "--rule", "refund-cap", input="n\n")
    assert "Added 0 examples" in again.stdout


def test_a_correction_becomes_an_example_that_the_code_fails(cli):
    result = cli("review", "policy.md", "--confirm", input="no\nverify\nq\n")
    assert "Give the right verdict" in result.stdout
    assert [case.expect for case in Policy.load("policy.md").examples[4:]] == ["verify"]
    assert cli("compile", "policy.md").exit_code == 1
    assert remembered() == []


@pytest.mark.parametrize("answers", ["", "\n" * 60])
def test_saying_nothing_confirms_nothing(cli, answers):
    before = Path("policy.md").read_bytes()
    assert cli("review", "policy.md", "--confirm", input=answers).exit_code == 0
    assert (Path("policy.md").read_bytes(), remembered()) == (before, [])


def test_a_file_name_that_is_not_unicode_still_gets_its_page(cli):
    try:
        shutil.copy("policy.md", "caf\udce9.md")
    except OSError:
        pytest.skip("this file system takes only Unicode names")
    assert cli("review", "caf\udce9.md").exit_code == 0


def test_the_page_cannot_overwrite_the_policy(cli):
    assert cli("review", "policy.md", "-o", "policy.md").exit_code == 2
    assert Policy.load("policy.md").examples


def test_a_policy_that_fails_to_compile_still_gets_its_page(cli, edit):
    edit("> 500", "> limit()")
    assert cli("review", "policy.md").exit_code == 1
    assert "allows nothing until" in Path("policy.review.html").read_text("utf-8")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


def visit(browser, name, width=1200):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(name).absolute().as_uri())
    assert requests == [page.url]
    return page


def test_the_page_shows_boundary_cases_in_words_beside_their_sentence(cli, browser):
    assert cli("review", "policy.md").stdout == "policy.review.html\n"
    row = visit(browser, "policy.review.html").locator(".row", has_text="Never refund more than $500.")
    cases = [" ".join(text.split()) for text in row.locator("tr").all_inner_texts()]
    assert "amount 500.01 denied" in cases
    assert "amount 500 allowed whole policy: needs a person" in cases
    sentence, card = row.locator(".sentence.enforced").bounding_box(), row.locator(".card").bounding_box()
    assert sentence["x"] + sentence["width"] <= card["x"]
    assert visit(browser, "policy.review.html", 380).evaluate("document.documentElement.scrollWidth") <= 380


def test_markup_in_a_policy_stays_text_in_the_browser(cli, browser):
    markup = "</pre><script>document.title='ran'</script><img src=x.png>\"><i id=made>&amp;[a](b.html)"
    quoted = json.dumps(markup)
    Path("p.md").write_text(
        f"---\ntools: [{{name: say, properties: {{text: {{enum: [{quoted}, ok]}}}}, required: [text]}}]\n"
        f"examples: [{{action: {{tool: say, args: {{text: {quoted}}}}}, expect: deny, why: {quoted}}}]\n---\n"
        f"# Title {markup} {{title}}\n\nNever say **{markup}** or `{markup}`\n```python check\n"
        f"def check(action, context, history):\n    if action.args['text'] == {quoted}:\n"
        f"        return deny('no')\n```\n\n| {markup} | b |\n|---|---|\n{{waive: {markup}}}\n"
    )
    assert cli("review", "p.md").exit_code == 0
    page = visit(browser, "p.review.html")
    assert page.title() == f"Review: Title {markup}"
    assert page.locator("script, img, i, #made, a[href='b.html']").count() == 0
    for place in ("h1", ".sentence.enforced code", ".sentence.waived th", ".sentence.waived small"):
        assert markup in page.locator(place).first.inner_text()


def test_the_page_shows_the_fixtures_records_beside_each_verdict(tmp_path):
    policy, page = Path(__file__).parents[2] / "examples" / "support" / "policy.md", tmp_path / "page.html"
    assert run_codeguard("review", policy, "--frozen", "-o", page).exit_code == 0
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page.read_text())).split())
    assert '{"order_id": "T-1", "status": "pending"} allowed whole policy: user must confirm' in text
    assert '{"order_id": "T-4", "status": "shipped"} denied' in text
    assert '{"order_id": "T-1", "customer": "C-1"} allowed' in text
    assert "fact must be checked" not in text
