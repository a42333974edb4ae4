from concurrent.futures import ThreadPoolExecutor

import pytest

from codeguard import ModelError
from codeguard.bench import resolve_model
from codeguard.testing import ScriptedModel

HELLO = [{"role": "user", "content": "hello"}]


def test_the_argument_wins_over_the_environment(monkeypatch):
    monkeypatch.setenv("CODEGUARD_MODEL", "openai/from-env")
    assert resolve_model(None).name == "openai/from-env"
    assert resolve_model("openai/given").name == "openai/given"


def test_the_default_is_the_embedded_model():
    assert resolve_model(None).small


def test_what_is_no_model_is_refused():
    with pytest.raises(TypeError, match="not int"):
        resolve_model(4)
    with pytest.raises(ValueError, match="empty"):
        resolve_model(" ")


def test_sync_and_async_functions_are_models():
    async def shout(messages):
        return messages[0]["content"].upper()

    assert resolve_model(shout).ask(HELLO) == "HELLO"
    assert resolve_model(lambda messages: messages[0]["role"]).ask(HELLO) == "user"


def test_a_function_that_fails_gives_a_model_error():
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        resolve_model(lambda messages: 1 / 0).ask(HELLO)
    with pytest.raises(ModelError, match="as str, not dict"):
        resolve_model(lambda messages: {}).ask(HELLO)


def test_different_scripts_and_lambdas_have_different_names():
    first = resolve_model(lambda messages: "a")
    second = resolve_model(lambda messages: "b")
    assert first.name != second.name
    assert ScriptedModel(["a"]).name == ScriptedModel(["a"]).name != ScriptedModel(["b"]).name


def test_a_script_answers_in_order_and_then_fails():
    model = ScriptedModel(["one", TimeoutError("slow"), "two"])
    assert model.ask(HELLO) == "one"
    with pytest.raises(ModelError, match="slow"):
        model.ask(HELLO)
    assert model.ask(HELLO) == "two"
    with pytest.raises(ModelError, match="no reply left"):
        model.ask(HELLO)
    assert model.prompts == ["hello"] * 4


def test_threads_lose_no_reply_and_no_usage():
    model = ScriptedModel([str(n) for n in range(200)])
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: model.ask(HELLO), range(200)))) == model.usage.calls == 200
