"""Checks for the exercises. An unanswered or a wrong exercise never stops a notebook."""

from collections.abc import Callable
from typing import Any

from IPython.display import Markdown, display

UNANSWERED, WRONG, RIGHT = "**Not answered yet.**", "**Not quite.**", "**Correct.**"


class _Todo:
    def __repr__(self) -> str:
        return "TODO"


TODO: Any = _Todo()  # stands wherever the student is to write something


def _is_unanswered(answer: Any) -> bool:
    """Whether this is TODO, or a function that still mentions it."""
    return answer is TODO or "TODO" in getattr(getattr(answer, "__code__", None), "co_names", ())


def checker(is_right: Callable[..., Any], hint: str) -> Callable[..., None]:
    """A function that takes the student's answers and says whether `is_right` accepts them."""

    def check(*answers: Any) -> None:
        if any(map(_is_unanswered, answers)):
            verdict = f"{UNANSWERED} Replace each `TODO`, and run this cell again."
        else:
            try:
                verdict = RIGHT if is_right(*answers) else f"{WRONG} Hint: {hint}"
            except Exception as error:  # the student's own code may fail in any way
                cause = f"{type(error).__name__}: {error}".splitlines()[0].replace("`", "'")
                verdict = f"{WRONG} Checking your answer raised `{cause}`. Hint: {hint}"
        display(Markdown(verdict))

    return check
