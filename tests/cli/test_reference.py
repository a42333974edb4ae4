import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_references_are_current():
    # In a new process, since click keeps the help option of a command that another test has invoked.
    script = "import generate; assert all(p.read_text('utf-8') == t for p, t in generate.pages().items())"
    done = subprocess.run([sys.executable, "-B", "-c", script], cwd=DOCS, capture_output=True, text=True)
    assert done.returncode == 0, f"run: python docs/generate.py\n{done.stderr}"
