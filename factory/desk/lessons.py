"""The owner's say over what a project's agents have learnt."""

from collections.abc import Callable

from factory.desk.desk import Desk
from factory.domain import facts
from factory.domain.errors import BadInput
from factory.domain.project import MAX_LESSON, MAX_LESSONS
from factory.domain.text import plain
from factory.domain.work import About


def add(desk: Desk, project: str, text: str) -> None:
    lesson = _tidy(text)

    def append(lessons: list[str]) -> None:
        if lesson not in lessons:
            lessons.append(lesson)
        if len(lessons) > MAX_LESSONS:
            raise BadInput(f"a project has at most {MAX_LESSONS} lessons; drop one with `factory lesson remove N`")

    _change(desk, project, append, lesson)


def edit(desk: Desk, project: str, number: int, text: str) -> None:
    lesson = _tidy(text)

    def reword(lessons: list[str]) -> None:
        lessons[_index(lessons, number)] = lesson

    _change(desk, project, reword, lesson)


def remove(desk: Desk, project: str, number: int) -> None:
    _change(desk, project, lambda lessons: lessons.pop(_index(lessons, number)))


def _change(desk: Desk, project: str, change: Callable[[list[str]], object], written: str | None = None) -> None:
    """Under the write lock, so that a lesson that lands meanwhile is not lost. What the owner has written is pinned."""
    with desk.writing() as store:
        before = store.project(project)
        change(lessons := list(before.lessons))
        kept = tuple(dict.fromkeys(lessons))
        pinned = tuple(lesson for lesson in kept if lesson == written or lesson in before.pinned)
        store.append(About(project), facts.LessonsSet(kept, pinned))


def _tidy(text: str) -> str:
    if not 0 < len(lesson := " ".join(plain(text).split())) <= MAX_LESSON:
        raise BadInput(f"a lesson is 1 to {MAX_LESSON} characters; longer guidance belongs in a role's `prompt`")
    return lesson


def _index(lessons: list[str], number: int) -> int:
    if not 1 <= number <= len(lessons):
        raise BadInput(f"there is no lesson {number}; `factory lesson list` shows what there is")
    return number - 1
