import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from codeguard import PolicyError, StoreError
from codeguard._compiler.memory import Example, folder, open_memory
from codeguard._compiler.memory.example import read_example
from codeguard._core.rules import Case

CODE = 'def check(action, context, history):\n\n    return deny("no")\n'
BEES = Example("bees", "Never open a beehive in the rain.", "Deny.", CODE)
SAMPLE = Path(__file__).parents[2] / "formats" / "memory-v1.yaml"


def ids(memory, text=BEES.policy, k=1, toolboxes=()):
    return [example.id for example in memory.nearest(text, k, toolboxes)]


def test_the_nearest_seed_comes_first():
    found = ids(open_memory(None), "never fire the OVEN above 300 degrees", 3)
    assert found[0] == "kiln-ceiling"
    assert len(set(found)) == 3


def test_a_large_store_still_finds_the_rule_that_differs_only_at_its_end(tmp_path):
    opening = "Whenever the weather station reports wind from the north or the east, "
    rules = [f"Rule number {number}." for number in range(600)] + [
        opening + end for end in ("sail.", "wait.")
    ]
    for number, rule in enumerate(rules):
        (tmp_path / f"{number}.yaml").write_text(f"format: 1\npolicy: {rule}\ncode: x")
    assert ids(open_memory(tmp_path), opening + "wait!", 2) == ["601", "600"]


def test_no_memory_and_no_neighbours_give_nothing():
    assert ids(open_memory(False)) == []
    assert ids(open_memory(None), k=0) == []


def test_an_example_is_offered_only_when_its_toolboxes_are_loaded(tmp_path):
    memory = open_memory(tmp_path)
    memory.add(replace(BEES, toolboxes=("weather", "history")))
    assert ids(memory) != ["bees"]
    assert ids(memory, toolboxes=["weather"]) == ["bees"]


def test_what_is_added_reads_back_the_same(tmp_path):
    args = {"a": "1e3", "b": "no", "c": 1e-7, "d": "caf\u00e9 \U0001f41d\x85\u2028\x7f", "e": None}
    args |= {
        "f": "\u201cq\u201d",
        "g": "a: b #c",
        "h": " x\n\xa0 y ",
        "i": "true",
        "<<": "1,500",
        "j": ["x\n"] * 2,
    }
    for code in (CODE, CODE.replace("    ", "\t"), f"\n  # x \n{CODE}\n"):
        example = replace(BEES, code=code, cases=(Case({"tool": "open", "args": args}, "deny"),))
        open_memory(tmp_path).add(example)
        assert open_memory(tmp_path).nearest(BEES.policy, 1, ()) == [example]


def test_opening_and_searching_write_nothing(private_home):
    ids(open_memory(None))
    assert not list(private_home.iterdir())


def test_a_forgotten_rule_leaves_no_trace(tmp_path):
    memory = open_memory(tmp_path)
    memory.add(BEES)
    memory.forget("bees")
    assert ids(memory) != ["bees"]
    assert not any("beehive" in path.read_text() for path in tmp_path.iterdir())


def test_forgetting_stays_inside_the_store(tmp_path):
    (tmp_path / "other.yaml").write_text("mine")
    memory = open_memory(tmp_path / "store")
    memory.add(BEES)
    with pytest.raises(StoreError, match="no memory"):
        memory.forget("../other")
    with pytest.raises(StoreError, match="installed with codeguard"):
        memory.forget("kiln-ceiling")
    assert (tmp_path / "other.yaml").exists()


def test_reopening_parses_only_what_it_returns_and_what_changed(tmp_path, monkeypatch):
    for number in range(20):
        open_memory(tmp_path).add(replace(BEES, id=f"bees-{number}"))
    ids(open_memory(tmp_path))
    edited = tmp_path / "bees-7.yaml"
    edited.write_text(edited.read_text().replace("Never open a beehive", "Count the swallows"))
    parsed = []
    monkeypatch.setattr(folder, "read_example", lambda path: parsed.append(path.stem) or read_example(path))
    assert ids(open_memory(tmp_path), "Count the swallows in the rain.") == ["bees-7"]
    assert set(parsed) == {"bees-7"}


@pytest.mark.parametrize(
    "damage", [b'["bees.yaml", 1', b"\xff\x00", b"[1,2,3,4,5]\n", b"7\n", b"[[],0,0,0,0]"]
)
def test_a_damaged_index_loses_nothing(tmp_path, damage):
    open_memory(tmp_path).add(BEES)
    (tmp_path / ".index-1.jsonl").write_bytes(damage)
    assert ids(open_memory(tmp_path)) == ["bees"]


def test_a_damaged_or_newer_file_is_named_and_the_rest_still_serve(tmp_path, caplog):
    open_memory(tmp_path).add(BEES)
    (tmp_path / "torn.yaml").write_text("format: 1\npolicy: [")
    (tmp_path / "newer.yaml").write_text(SAMPLE.read_text().replace("format: 1", "format: 2"))
    assert ids(open_memory(tmp_path)) == ["bees"]
    assert "torn.yaml:2" in caplog.text
    assert "newer.yaml: format 2 is unknown" in caplog.text


def test_the_first_format_still_opens():
    example = read_example(SAMPLE)
    assert (example.policy, example.tools[0].name) == (
        "Never fire the kiln above 1,280 degrees.",
        "fire_kiln",
    )
    assert [case.expect for case in example.cases] == ["allow", "deny", "clarify"]


def test_a_read_only_store_is_searched_and_refuses_additions_clearly(tmp_path, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    shutil.copy(SAMPLE, tmp_path / "mine.yaml")
    monkeypatch.setattr(folder, "write_atomically", read_only)
    memory = open_memory(tmp_path)
    assert ids(memory, "Never fire the kiln above 1,280 degrees.") == ["mine"]
    with pytest.raises(StoreError, match="CODEGUARD_DATA_DIR"):
        memory.add(BEES)


def test_a_home_that_is_not_a_folder_still_gives_the_seeds(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CODEGUARD_DATA_DIR", str(tmp_path / "file"))
    assert len(ids(open_memory(None), k=3)) == 3


@pytest.mark.parametrize("spec", [True, 3, "", __file__])
def test_what_is_not_a_folder_is_refused(spec):
    with pytest.raises(PolicyError, match="must be a folder"):
        open_memory(spec)


def test_processes_that_add_and_search_at_once_lose_nothing(tmp_path):
    watching = open_memory(tmp_path)
    ids(watching)
    script = f"""
import sys
from codeguard._compiler.memory import Example, open_memory
memory = open_memory({str(tmp_path)!r})
for number in range(15):
    for id in (f"{{sys.argv[1]}}-{{number}}", "shared"):
        memory.add(Example(id, "Rule " + id, "", {CODE!r}))
        assert memory.nearest("Rule " + id, 1, ())[0].id == id
"""
    workers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert len(list(watching.examples(own=True))) == 46
