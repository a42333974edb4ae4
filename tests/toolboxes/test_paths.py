import pytest

from codeguard import Guard, Refuse
from codeguard_toolboxes.paths import Paths


@pytest.fixture
def paths(tmp_path):
    for folder in ("work/src/deep", "work-old", "home/.ssh", "vault"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("work/src/.env", "work/src/a.py", "home/.ssh/id", "vault/key.pem"):
        (tmp_path / file).touch()
    links = {
        "work/out": "../vault",
        "work/dangling": "../vault/new",
        "work/down": "src/deep",
        "work/notes": "src/.env",
        "work/loop": "loop",
        "work-old/in": "../work/src",
        "alias": "work",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    return Paths(base=tmp_path / "work", home=str(tmp_path / "home"))


@pytest.mark.parametrize(
    "path",
    [
        ".",
        "src/../new/file",
        "../work/a",
        "down/x",
        "src/*.py",
        "src/**",
        "../alias/a",
        "a/$id.tsx",
        "a/[[...slug]]/b",
    ],
)
def test_a_path_below_the_folder_is_inside_even_if_it_does_not_exist(paths, path):
    assert paths.path_inside(path, ".")
    assert paths.path_inside(path, ["/nowhere", "../alias"])


@pytest.mark.parametrize(
    "path",
    [
        *[
            "..",
            "../work-old/a",
            "~/a",
            "/",
            "new/../../a",
            "out/new",
            "dangling",
            "out/../a",
            "down/../../a",
        ],
        *["../work-old/in", "o*/key.pem", ".*/a", "../wor*"],
    ],
)
def test_a_path_that_any_tool_could_follow_out_is_not_inside(paths, path):
    assert not paths.path_inside(path, ".")


@pytest.mark.parametrize("path", ["~/.ssh", "../home/.ssh/new", "~/.SSH/id", "~/.s*/id", "~/**", "/**"])
def test_a_protected_folder_is_touched_under_any_name(paths, path):
    assert paths.path_touches(path, "~/.ssh")


@pytest.mark.parametrize("path", ["~/.ssh-old", "~", "~/*", "src/**"])
def test_a_neighbour_of_a_protected_folder_does_not_touch_it(paths, path):
    assert not paths.path_touches(path, "~/.ssh")


def test_a_parent_touches_what_it_holds_when_the_tool_is_recursive(paths):
    assert paths.path_touches("~", "~/.ssh", recursive=True)
    assert paths.path_touches("out/key.pem", "../vault")


@pytest.mark.parametrize("path", ["a/.env", ".ENV", "notes", "src/.en?", "src/**", "out/*", "a/.git/config"])
def test_names_match_through_links_and_globs(paths, path):
    assert paths.path_matches(path, [".env", "*.pem", ".git"])


@pytest.mark.parametrize("path", ["a.env", ".gitignore", "src/*", "src/deep/**", "src/*.py"])
def test_similar_names_do_not_match(paths, path):
    assert not paths.path_matches(path, [".env", "*.pem", ".git"])


@pytest.mark.parametrize(
    "path",
    [
        "",
        "a\0b",
        ".env ",
        "$HOME/a",
        "file:///etc",
        "..\\a",
        "%2e%2e/a",
        "~nobody-here/a",
        "{..,a}/b",
        ".[[:alpha:]]nv",
        "loop/../out/a",
        7,
    ],
)
def test_a_path_with_no_single_meaning_is_refused(paths, path):
    with pytest.raises(Refuse):
        paths.path_inside(path, ".")


def test_without_the_disk_only_the_text_counts(paths, tmp_path):
    remote = Paths(base=tmp_path / "work", disk=False)
    assert remote.path_inside("out/a", ".")
    assert remote.path_resolve("../b", cwd="/srv/a") == "/srv/b"
    assert paths.path_resolve("out/a") == str(tmp_path / "vault" / "a")


@pytest.mark.parametrize("place", ["policy.md", ".codeguard/policy.md"])
def test_a_relative_folder_follows_the_policy_and_not_the_process(tmp_path, monkeypatch, place):
    policy = tmp_path / "app" / place
    policy.parent.mkdir(parents=True)
    policy.write_text("""---
toolboxes: [paths]
---
Stay in the project, and out of its vault.
```python check
def check(action, context, history):
    path = action.args["path"]
    if path_touches(path, "vault") or not path_inside(path, ".", cwd=context["cwd"]):
        return deny("not there")
```""")
    monkeypatch.chdir(tmp_path)
    for path, decision in [("app/vault/key", "deny"), ("other/a", "deny"), ("app/src/a", "allow")]:
        action = {"tool": "read", "args": {"path": path}}
        verdict = Guard().check(policy, action, context={"cwd": str(tmp_path)})
        assert (verdict.decision, verdict.error) == (decision, None)


def test_a_hard_link_touches_the_file_that_it_shares(paths, tmp_path):
    (tmp_path / "work/copy").hardlink_to(tmp_path / "vault/key.pem")
    assert paths.path_touches("copy", "../vault")
    assert not paths.path_touches("copy", "~/.ssh")


def test_a_link_is_followed_whatever_the_unicode_form_of_its_name(paths, tmp_path):
    (tmp_path / "work/cafe\u0301").symlink_to("../vault")
    assert not paths.path_inside("caf\u00e9/a", ".")
    assert paths.path_inside("th\u00e9/a", ".")
