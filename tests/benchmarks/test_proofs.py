import json

from commands import run_codeguard
from compiler.helpers import PLAN, REFUND, Roles, code, reader

from codeguard import Guard


def test_diff_is_timed_on_a_fault_that_drops_the_only_call_of_a_toolbox(tmp_path):
    (path := tmp_path / "policy" / "policy.md").parent.mkdir()
    path.write_text(f"---\n{json.dumps({'tools': [REFUND]})}\n---\nNever refund twice.\n")
    once = code('was_done(history, "refund")')
    Guard(Roles(plan=PLAN, code=once, second=reader(once))).compile(path)
    result = run_codeguard("bench", "proofs", str(path), "--faults", "0", "--timings", "1", "--json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)[str(path)]["diff_seconds"] > 0
