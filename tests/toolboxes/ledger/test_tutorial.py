import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "toolboxes" / "writing.md"


def test_the_tutorial_is_under_30_lines_and_its_test_passes(tmp_path):
    code = re.search(r"(?s)````python file=test_stock.py\n(.*?)````", PAGE.read_text("utf-8"))[1]
    assert len(code.splitlines()) < 30
    (tmp_path / "test_stock.py").write_text(code)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout, done.stdout
