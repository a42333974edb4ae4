"""A model that is a program: the prompt on standard input, the reply on standard output."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from codeguard._core.errors import ModelError
from codeguard._models.base import Messages, Model, Reply, setting, summary, timeout

# Set for the program, so that a guard which it starts in turn cannot ask it again.
_NESTED = "CODEGUARD_IN_MODEL_COMMAND"
_CONCURRENCY = 4
_CODEX_FEATURES = (
    "apps browser_use code_mode_host computer_use goals hooks image_generation multi_agent plugins "
    "shell_tool sleep_tool tool_suggest unified_exec view_image"
)
_GEMINI_POLICY = "no-tools.toml"
# A policy's text must not steer a coding agent. These options take away its tools and its MCP servers.
_WITHOUT_TOOLS = {
    "claude": ["--tools", "", "--strict-mcp-config", "--safe-mode", "--no-session-persistence"],
    "codex": [
        *("--sandbox", "read-only", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config"),
        *("-c", 'web_search="disabled"'),
        *(word for name in _CODEX_FEATURES.split() for word in ("-c", f"features.{name}=false")),
    ],
    "gemini": ["--policy", _GEMINI_POLICY, "--extensions", "none", "--allowed-mcp-server-names", "none"],
}
_FILES = {
    _GEMINI_POLICY: '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n',
    ".gemini/settings.json": '{"hooksConfig": {"enabled": false}}',
}


class CommandModel(Model):
    """`command:PROGRAM ARGS`. The words are split as a shell would split them, and no shell runs."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        try:
            self._words = shlex.split(name.removeprefix("command:"))
        except ValueError as error:
            raise ModelError(f"model {name} cannot be split into words: {error}") from None
        if not self._words:
            raise ModelError('model command: names no program; write it as in "command:claude -p"')
        self._agent = Path(self._words[0]).stem.lower()
        self._timeout = timeout()
        usual = _CONCURRENCY if self._agent in _WITHOUT_TOOLS else 1
        self.concurrency = max(1, int(setting("CODEGUARD_CONCURRENCY", usual)))

    def _complete(self, messages: Messages, max_tokens: int | None) -> Reply:
        if os.environ.get(_NESTED):
            raise ModelError(f"model {self.name} is asked from inside a model's own program; compile first")
        if not (program := shutil.which(self._words[0])):
            raise ModelError(f'model {self.name} cannot start: no program "{self._words[0]}" was found')
        words = [os.path.abspath(program), *self._words[1:]]
        env = {**os.environ, _NESTED: "1"}
        if self._agent not in _WITHOUT_TOOLS:
            return self._run(words, _prompt(messages), env, None)
        # In an empty folder the agent finds none of the project's hooks, instructions or files.
        with tempfile.TemporaryDirectory(prefix="codeguard-", ignore_cleanup_errors=True) as folder:
            if self._agent == "gemini":
                env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # Or it ignores the settings in the folder.
                for name, text in _FILES.items():
                    Path(folder, name).parent.mkdir(exist_ok=True)
                    Path(folder, name).write_text(text, encoding="utf-8")
            return self._run([*words, *_WITHOUT_TOOLS[self._agent]], _prompt(messages), env, folder)

    def _run(self, words: list[str], prompt: str, env: dict[str, str], folder: str | None) -> Reply:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                words, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
            )
        except OSError as error:
            raise ModelError(f"model {self.name} cannot start: {error.strerror}") from error
        with process:
            try:
                out, err = process.communicate(prompt.encode(errors="replace"), self._timeout)
            except subprocess.TimeoutExpired:
                raise ModelError(
                    f"model {self.name} did not answer within {self._timeout:g} s; "
                    "raise CODEGUARD_TIMEOUT if it needs longer"
                ) from None
            finally:
                if process.returncode is None:
                    with suppress(OSError, AttributeError):  # Windows has no process groups.
                        os.killpg(process.pid, signal.SIGKILL)
                    process.kill()
        if process.returncode:
            last = (err.strip() or out).decode(errors="replace").strip().splitlines()[-3:]
            said = summary(" ".join(last)) or "no message"
            raise ModelError(f"model {self.name} exited with status {process.returncode} ({said})")
        try:
            return Reply(out.decode("utf-8-sig"), cost=None)
        except UnicodeDecodeError:
            raise ModelError(f"model {self.name} must write its reply as UTF-8") from None


def _prompt(messages: Messages) -> str:
    """The conversation as one text, with the model's earlier turns marked."""
    turns = (
        f"<your_earlier_reply>\n{m['content']}\n</your_earlier_reply>"
        if m["role"] == "assistant"
        else m["content"]
        for m in messages
    )
    return "\n\n".join(turns) + "\n"
