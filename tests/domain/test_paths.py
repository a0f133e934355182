import pytest

from factory.domain import paths
from factory.domain.errors import BadInput
from factory.domain.task import Brief


@pytest.mark.parametrize("pattern", ["app/[post-id]/page.tsx", "src\\", "!"])
def test_a_scope_that_could_not_be_matched_is_refused_when_it_is_filed(pattern):
    with pytest.raises(BadInput, match="is not a pattern"):
        Brief("Add a page", scope=(pattern,)).validate()


def test_the_fix_that_the_refusal_gives_works():
    scope = (r"app/\[post-id]/", "!*.md")
    Brief("Add a page", scope=scope).validate()
    assert paths.matching(("app/[post-id]/page.tsx", "app/page.tsx"), scope) == ("app/[post-id]/page.tsx",)
