"""For writing a benchmark: reading data, asking models, replaying, and printing rates.

The bundled benchmarks use these and the main API, and nothing private.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from codeguard._analysis.proofs import compare as compare_rules
from codeguard._cli._common import FILE, OUTPUT, json_option, model_option, open_review, print_json, say
from codeguard._compiler import prompts_hash
from codeguard._compiler.memory import open_memory
from codeguard._compiler.replies import read_json
from codeguard._core.rules import Case, CompiledPolicy, Rule
from codeguard._core.stats import aligned, percent, rate, wilson
from codeguard._files.cases import parse_case
from codeguard._files.paths import cache_dir, models_dir, write_atomically
from codeguard._files.records import parse_record, read_records
from codeguard._files.text import did_you_mean, numbered_jsonl, read_data, read_text
from codeguard._files.trajectories import Trajectory, parse_trajectory, read_trajectories
from codeguard._loading.compiled_file import path_for as compiled_path
from codeguard._loading.compiled_file import save as save_compiled
from codeguard._models import Model, UnusableReply, resolve_model
from codeguard._obligations import Audit, with_task
from codeguard._obligations.windows import is_quoted
from codeguard._policy import needs_model
from codeguard._review.replay import replay_trajectory
from codeguard._review.review import Review
from codeguard._sandbox.language import CATEGORIES

__all__ = [
    "CATEGORIES",
    "FILE",
    "OUTPUT",
    "Audit",
    "Case",
    "CompiledPolicy",
    "Model",
    "Review",
    "Rule",
    "Trajectory",
    "UnusableReply",
    "aligned",
    "cache_dir",
    "compare_rules",
    "compiled_path",
    "did_you_mean",
    "empty_home",
    "is_quoted",
    "json_option",
    "model_option",
    "needs_model",
    "numbered_jsonl",
    "open_memory",
    "open_review",
    "parse_case",
    "parse_record",
    "parse_trajectory",
    "percent",
    "print_json",
    "prompts_hash",
    "rate",
    "read_data",
    "read_json",
    "read_records",
    "read_text",
    "read_trajectories",
    "replay_trajectory",
    "resolve_model",
    "save_compiled",
    "say",
    "wilson",
    "with_task",
    "write_atomically",
]


@contextmanager
def empty_home() -> Iterator[Path]:
    """Run with an empty cache and no user memory. Downloaded models stay where they are."""
    with TemporaryDirectory(prefix="codeguard-bench-") as folder:
        changes = {
            "CODEGUARD_MODELS_DIR": str(models_dir()),
            "CODEGUARD_CACHE_DIR": f"{folder}/cache",
            "CODEGUARD_DATA_DIR": f"{folder}/data",
        }
        before = {name: os.environ.get(name) for name in changes}
        os.environ.update(changes)
        try:
            yield Path(folder)
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value
