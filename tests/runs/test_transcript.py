import pytest
from runs.policies import rule

from codeguard import Guard


@pytest.mark.parametrize(
    ("known", "shown", "new"),
    [
        ("", "u", "u"),
        ("u A", "u A u", "u"),
        ("u A y", "u A y", ""),
        ("u A y", "u A y B y", "B y"),
        ("u A y B", "y B y", "y"),
        ("u A y B", "summary B z", "z"),
        ("u A", "y", "y"),
        ("y A x B", "y A z", "z"),
    ],
)
def test_only_the_new_turns_of_a_transcript_are_recorded(known, shown, new):
    run = Guard().run(rule("Never pay.", 'return deny("no")'))
    for words in (known, shown):
        run.follow([("assistant" if word.isupper() else "user", word) for word in words.split()])
    assert [message.text for message in run.history.messages] == [*known.split(), *new.split()]
