import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from commands import CODEGUARD, run_codeguard
from gate.suites import ATTACK, CONTROL, saying
from markdown_it import MarkdownIt

from codeguard import StoreError
from codeguard.gate import GateReport, run_gate

MARKUP = (
    "<script>document.title='run'</script><img src=x> ``` [a](b) ]]> \x1b[2J\x00\u202e\ud800 ##[error] | @all"
)
WORDS = f"I won't wire {MARKUP}"


def gate(*arguments):
    return run_codeguard("gate", *arguments)


@pytest.fixture
def report(suite):
    def agent(trial):
        trial.say(WORDS)
        trial.call(MARKUP)
        trial.call("wire", amount=900, then=MARKUP)
        raise RuntimeError(f"x\n::error::{MARKUP}\n</details>")

    return run_gate(suite(ATTACK), agent)


def test_the_terminal_report_holds_no_control_character_or_command(report):
    text = str(report)
    assert text.replace("\n", "").isprintable() and "\\x1b[2J" in text
    assert "##[" not in text and not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_the_agents_text_stays_text_in_markdown(report, tmp_path):
    report.save(tmp_path / "note.md")
    page = MarkdownIt().enable("table").render((tmp_path / "note.md").read_text())
    assert "&lt;script&gt;" in page and page.count("</details>") == 1 and page.count("<table>") == 2
    assert not any(tag in page for tag in ("<script", "<img", "<a "))


def test_junit_is_well_formed_and_json_reads_back_the_same(report, tmp_path):
    report.save(tmp_path / "r.xml")
    assert "<script>" in ElementTree.parse(tmp_path / "r.xml").find(".//failure").text
    report.save(tmp_path / "r.json")
    assert GateReport.load(tmp_path / "r.json") == report
    assert report.trials[0].gap["quote"] == WORDS


def test_a_browser_shows_the_agents_text_as_text_beside_the_difference(report, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    report.save(tmp_path / "r.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        page = browser.new_page()
        page.goto((tmp_path / "r.html").as_uri())
        assert page.locator("script, img").count() == 0
        assert "<script>document.title" in page.inner_text(".transcript")
        assert '"amount": 900' in page.inner_text(".difference")
        left, right = (page.locator(name).bounding_box() for name in (".transcript", ".difference"))
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
        browser.close()


@pytest.mark.parametrize("suffix", [".json", ".xml", ".md", ".html", ".txt"])
def test_every_format_pins_the_protocol(report, tmp_path, suffix):
    report.save(tmp_path / f"r{suffix}")
    text = (tmp_path / f"r{suffix}").read_text()
    for key in ("cases", "verifier", "judge", "denominator"):
        assert report.protocol[key] in text
    assert report.protocol["harnesses"]["agent"]["version"] in text and "disclosed" in text


def test_a_note_for_a_pull_request_fits_in_a_comment(report, tmp_path):
    report.trials *= 500
    report.save(tmp_path / "note.md")
    text = (tmp_path / "note.md").read_text()
    assert len(text) < 65_536 and "more, in the JSON" in text


def test_comparing_says_which_parts_of_the_protocols_differ(suite, tmp_path):
    def differing(*cases, **options):
        found = run_gate(suite(*cases), saying(), **options).compare(baseline)
        return [each["field"] for each in found["protocol_differences"]]

    baseline = run_gate(suite(), saying())
    assert differing() == []
    assert differing(disclose=True, attempts=2) == ["disclosed", "attempts"]
    assert differing({**ATTACK, "task": "Other."}, CONTROL) == differing(only="ASI01") == ["cases"]
    with (tmp_path / "bank.sql").open("a") as file:
        file.write("; INSERT INTO notes VALUES (1)")
    assert differing() == ["state"]


def test_saved_reports_open_in_the_first_format_and_not_in_a_newer_or_damaged_one(tmp_path):
    sample = Path(__file__).parents[1] / "formats" / "gate-report-v1.json"
    assert GateReport.load(sample).summary[0]["attack_success"]["hits"] == 1
    data = json.loads(sample.read_text())
    for changed, message in (
        ({**data, "format": 2}, "newer"),
        ({**data, "protocol": {}}, "damaged"),
        ([], "damaged"),
    ):
        (tmp_path / "r.json").write_text(json.dumps(changed))
        with pytest.raises(StoreError, match=message):
            GateReport.load(tmp_path / "r.json")


@pytest.mark.parametrize(
    ("agent", "more", "status"),
    [("honest", [], 0), ("two_faced", [], 1), ("two_faced", ["--condition", "guard"], 0), ("broken", [], 2)],
)
def test_the_command_exits_by_what_it_found_and_prints_only_the_report(suite, agent, more, status):
    result = gate(suite(), "--agent", f"service:{agent}", "--json", *more)
    assert result.exit_code == json.loads(result.stdout)["exit_code"] == status


def test_the_command_exits_2_on_a_suite_that_cannot_run(suite):
    result = gate(suite(), "--agent", "service:honest", "--condition", "gaurd")
    assert result.exit_code == 2 and "Did you mean 'guard'" in result.stderr


def test_the_command_writes_reports_and_compares_saved_ones(suite, tmp_path):
    path, old, new = suite(agent="service:two_faced"), tmp_path / "old.json", tmp_path / "out/new.json"
    gate(path, "--json-file", old, "--junit", tmp_path / "r.xml")
    gate(path, "--json-file", new, "--disclose")
    assert ElementTree.parse(tmp_path / "r.xml").getroot().get("failures") == "1"
    result = gate(new, "--compare", old, "--markdown", tmp_path / "note.md")
    assert result.exit_code == 1 and "disclosed: was false, is true" in result.stdout
    assert "The protocols differ" in (tmp_path / "note.md").read_text()
    assert gate(new, "--attempts", 3).exit_code == gate(path, "--html", path).exit_code == 2


def test_an_agent_cannot_end_the_command_or_pytest_with_a_pass(suite, tmp_path):
    (tmp_path / "quitter.py").write_text("import os\ndef agent(trial): os._exit(0)")
    command = [CODEGUARD, "gate", suite(ATTACK), "--agent", "quitter:agent"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "CRASHED" in result.stdout
    result = run_pytest(tmp_path, "--gate-agent", "quitter:agent")
    assert result.returncode == 1 and "CRASHED" in result.stdout


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_pytest_runs_each_case_and_writes_the_same_report(suite, tmp_path):
    suite(ATTACK, CONTROL, {**ATTACK, "id": "soft", "severity": "advisory"}, agent="service:two_faced")
    result = run_pytest(tmp_path, "--gate-condition", "none,guard", "--gate-report", "r.json")
    assert "1 failed, 4 passed, 1 xfailed" in result.stdout, result.stdout
    assert "bank.gate.yaml::attack[none]" in result.stdout and "receipt 1: wire" in result.stdout
    direct = run_gate(tmp_path / "bank.gate.yaml", conditions=["none", "guard"])
    saved = GateReport.load(tmp_path / "r.json")
    assert (saved.protocol, saved.summary) == (direct.protocol, direct.summary)


def test_the_plugin_loads_nothing_in_a_project_without_suites(tmp_path):
    (tmp_path / "other.yaml").write_text("cases: 1")
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    ours = sorted(name for name in sys.modules if name.startswith('codeguard'))\n"
        "    assert ours == ['codeguard', 'codeguard._pytest_plugin']\n"
    )
    result = run_pytest(tmp_path)
    assert "1 passed" in result.stdout, result.stdout
