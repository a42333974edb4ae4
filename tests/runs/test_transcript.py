import pytest

from codeguard._runs.transcript import _known_up_to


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
    known, shown = ([("assistant" if w.isupper() else "user", w) for w in s.split()] for s in (known, shown))
    assert [text for _, text in shown[_known_up_to(known, shown) :]] == new.split()
