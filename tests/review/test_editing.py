import pytest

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
