from codeguard._core.rules import Case
from codeguard._review.wording import in_words


def test_a_question_shows_the_results_that_it_supposes():
    call = {"function": "path_inside", "args": ["a1", ["/srv"]], "result": True}
    case = Case({"tool": "save", "args": {"path": "a1"}}, "allow", calls=(call,))
    code = 'def check(action, context, history):\n    if not path_inside("a", []):\n        return deny("no")'
    assert 'Suppose that path_inside("a1", ["/srv"]) gives true.' in in_words(case, [], [code])
