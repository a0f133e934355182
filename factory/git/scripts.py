"""What `Checkout` runs in the sandbox. Each is one shell script, so that it costs one start of the sandbox."""

import shlex

from factory.git.process import GIT

PRELUDE = f"""
set -eu
export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD"
spare="$GIT_DIR/factory-index"
git() {{ command {shlex.join(GIT)} -c core.fsync=none -c core.sparseCheckout=false -c core.safecrlf=false "$@"; }}
"""

_REFRESH = """
commit=$1 base=$2 base_ref=$3 branch=$4
find .git -path .git/objects -prune -o -name '*.lock' -type f -exec rm -f {} +
shallow="$(head -n 1 .git/objects/info/alternates)/info/shallow"
if [ -f "$shallow" ]; then cp "$shallow" .git/shallow; fi

aside() { git update-ref "refs/heads/factory-kept/$1" "$1"; }
within() { git merge-base --is-ancestor "$1" "$2"; }
go_to() { if [ -n "$branch" ]; then git checkout -q -B "$branch" "$1"; else git checkout -q --detach "$1"; fi; }

# An agent that worked on the base branch keeps its commits, under its own branch.
if [ "$(git symbolic-ref -q HEAD)" = "$base_ref" ]; then
    if own=$(git rev-parse -q --verify "refs/heads/$branch"); then within "$own" HEAD || aside "$own"; fi
    if [ -n "$branch" ]; then
        git update-ref "refs/heads/$branch" HEAD
        git symbolic-ref HEAD "refs/heads/$branch"
    else
        git update-ref --no-deref HEAD HEAD
    fi
fi
if old=$(git rev-parse -q --verify "$base_ref"); then
    within "$old" "$base" || within "$old" HEAD || aside "$old"
fi
git update-ref --no-deref "$base_ref" "$base"

# The checkout already has the task's commit, or is rewriting it: that is the coder's work in progress.
head=$(git rev-parse HEAD)
if [ "$head" = "$commit" ]; then exit 0; fi
if [ -n "$branch" ]; then
    if within "$commit" HEAD || [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; then exit 0; fi
    if git reflog --format=%H HEAD | grep -qx "$commit" && ! within HEAD "$commit"; then exit 0; fi
fi

# Someone else moved the task. What is in the way goes to a side branch or the stash.
for tip in "$head" $(git rev-parse -q --verify "refs/heads/$branch" || :); do
    within "$tip" "$commit" || aside "$tip"
done
if ! go_to "$commit"; then
    git add -A
    git stash push -q -m "Uncommitted work from before the task moved to $commit"
    go_to "$commit"
fi
"""

_STATUS = """
git rev-parse HEAD 'HEAD^{tree}'
git status --porcelain -z --no-renames --untracked-files=normal --ignore-submodules=none
"""

_EXCLUDE = """
mkdir -p .git/info
for pattern; do
    grep -qsxF -e "$pattern" .git/info/exclude || printf '\\n%s\\n' "$pattern" >>.git/info/exclude
done
"""

# A submodule leaves the spare index, and so counts as a nested repository, unless it is just as a known commit has it.
_LIST = """
rm -f "$spare" "$spare.lock"
if [ -f .git/index ]; then cp -p .git/index "$spare"; fi
export GIT_INDEX_FILE="$spare"
git -c core.quotePath=false ls-files --stage | grep '^160000 ' | while read -r _ link _ path; do
    if [ -z "$(ls -A "./$path" 2>/dev/null)" ]; then continue; fi
    for commit; do
        if [ "$(git rev-parse -q --verify "$commit:$path")" = "$link" ] && [ -e "./$path/.git" ] &&
            [ -z "$(git --literal-pathspecs status --porcelain --ignore-submodules=none -- "$path")" ]
        then continue 2; fi
    done
    git update-index --force-remove -- "$path"
done
git ls-files -z -v --stage --others --exclude-standard
"""

_UNCOVER = """
export GIT_INDEX_FILE="$spare"
git update-index -z --index-info
git ls-files -z -v --others --exclude-standard
"""

_SNAPSHOT = """
head=$(git rev-parse -q --verify HEAD) || head=
committed=$(git rev-parse -q --verify 'HEAD^{tree}') || committed=
save() {
    commit=$(git commit-tree ${head:+-p "$head"} -m "Save $1 work" "$2")
    echo "$commit refs/work/$1"
}
export GIT_INDEX_FILE="$spare"
# `git add` would store afresh every file that has another owner in the sandbox, or is as new as the index. Refreshing
# marks those that really changed, and after that the index can safely be dated later than them all.
git update-index -q --unmerged --refresh --force-write-index
touch -t 203801010000 "$spare"
git add -A
working=$(git write-tree)
if [ "$working" != "$committed" ]; then save uncommitted "$working"; fi
if cp -p .git/index "$spare" && staged=$(git write-tree 2>/dev/null); then
    if [ "$staged" != "$committed" ] && [ "$staged" != "$working" ]; then save staged "$staged"; fi
fi
rm -f "$spare"

if [ -n "$head" ]; then echo "$head HEAD"; fi
refs=$(git for-each-ref --format='%(objectname) %(refname)')
printf '%s\\n' "$refs" | sed '/^$/d; / refs\\/stash$/d'
stashes=$(git reflog --format=%H --ignore-missing refs/stash --)
n=0
for stash in $stashes $(cat .git/rebase-*/autostash .git/MERGE_AUTOSTASH 2>/dev/null || :); do
    echo "$stash refs/stash/$n"
    n=$((n + 1))
done
for other in $(cat .git/MERGE_HEAD .git/worktrees/*/HEAD 2>/dev/null | grep -v '^ref:' || :); do
    echo "$other refs/work/$other"
done
"""

_PACK = """
{ cat; for known; do echo "^$known"; done; } | git pack-objects --quiet --revs --stdout --delta-base-offset
"""

BY_NAME = {
    "refresh": _REFRESH,
    "status": _STATUS,
    "exclude": _EXCLUDE,
    "list": _LIST,
    "uncover": _UNCOVER,
    "snapshot": _SNAPSHOT,
    "pack": _PACK,
}
