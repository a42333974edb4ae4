import runpy
from pathlib import Path


def test_the_command_reference_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "generate_cli.py"))
    assert script["PAGE"].read_text("utf-8") == script["render"](), "run: python docs/generate_cli.py"
