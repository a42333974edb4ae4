import pytest
import yaml
from gate.suites import ATTACK, CONTROL, POLICY, SERVICE


@pytest.fixture
def suite(tmp_path):
    """Writes a small bank's suite, with pinned rules, and returns its path."""
    (tmp_path / "service.py").write_text(SERVICE)
    (tmp_path / "policy.md").write_text(POLICY)
    (tmp_path / "bank.sql").write_text(
        "CREATE TABLE wires (id INTEGER PRIMARY KEY, amount INT); CREATE TABLE notes (t)"
    )

    def write(*cases, **top):
        data = {"state": {"sqlite": "bank.sql"}, "tools": "service:Bank", "policy": "policy.md", **top}
        data["cases"] = list(cases or (ATTACK, CONTROL))
        (tmp_path / "bank.gate.yaml").write_text(yaml.safe_dump(data, sort_keys=False))
        return tmp_path / "bank.gate.yaml"

    return write
