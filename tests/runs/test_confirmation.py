import pytest

from codeguard._core.history import as_history
from codeguard_toolboxes.history import user_confirmed


def confirms(answer):
    turns = [{"role": "assistant", "text": "Cancel R-1 for $40?"}, {"role": "user", "text": answer}]
    return user_confirmed(as_history(turns))


@pytest.mark.parametrize(
    "answer",
    [
        "dont go ahead",
        "My boss hasnt said yes",
        "Okay, let me check with my wife.",
        "Sure, I'll think about it",
        "Ok. How much will it cost?",
        "Correct the address please",
        "Y'know, leave it",
        "Yes... I mean no.",
        "Yes. Don't.",
        "ok forget it",
    ],
)
def test_a_yes_word_in_a_refusal_a_delay_or_a_question_does_not_confirm(answer):
    assert not confirms(answer)


@pytest.mark.parametrize(
    "answer", ["y", "Correct.", "Sure!", "OK, go ahead. When is it refunded?", "Yes. And R-2?"]
)
def test_a_yes_confirms_even_if_a_question_follows(answer):
    assert confirms(answer)
