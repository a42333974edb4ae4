import errno
import os
import subprocess
import sys

import pytest

from codeguard.bench import write_atomically


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the next write removes the draft")
def test_a_killed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    script = """
import os, pathlib
from codeguard.bench import write_atomically
os.fsync = lambda _: os._exit(9)
write_atomically(pathlib.Path("a"), "new")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_a_write_keeps_the_mode_and_the_link_and_removes_old_drafts(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    (tmp_path / ".a.0123456789ab.tmp").touch()
    os.utime(tmp_path / ".a.0123456789ab.tmp", (0, 0))
    write_atomically(tmp_path / "link", "new")
    assert sorted(os.listdir(tmp_path)) == ["a", "link"]
    assert ((tmp_path / "a").read_text(), (tmp_path / "a").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*rules\.py"):
        write_atomically(tmp_path / "rules.py", "new")
    assert not os.listdir(tmp_path)
