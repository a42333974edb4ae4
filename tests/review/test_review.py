import html
import json
import re
import shutil
from pathlib import Path

import pytest
from commands import run_codeguard

from codeguard import Policy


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
