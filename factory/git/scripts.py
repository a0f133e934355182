"""What `Checkout` runs in the sandbox. Each is one shell script, so that it costs one start of the sandbox."""

import shlex

from factory.git.process import GIT

PRELUDE = f"""
set -eu
export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD"
spare="$GIT_DIR/factory-index"
git() {{ command {shlex.join(GIT)} -c core.fsync=none -c core.sparseCheckout=false -c core.safecrlf=false "$@"; }}
unlock() {{ find .git -path .git/objects -prune -o -name '*.lock' -type f -exec rm -f {{}} +; }}
aside() {{ git update-ref "refs/heads/factory-kept/$1" "$1"; }}
"""

# The first line says what the files were made from, and the rest what git was told to ignore.
_BEARINGS = """
echo $(git rev-parse HEAD; git merge-base HEAD "$1")
if [ -f .git/info/exclude ]; then cat .git/info/exclude; fi
"""

_MEND = """
objects=$1 config=$2 commit=$3 branch=$4
read -r origins || :
lender() { head -n 1 "$1/objects/info/alternates" 2>/dev/null || :; }
adopt() {
    rm -f "$1/config" "$1/objects/info/alternates"
    printf %s "$config" >"$1/config"
    printf '%s\\n' "$objects" >"$1/objects/info/alternates"
}
related() { git merge-base "$1" "$commit" >/dev/null 2>&1; }

if [ -L .git ] || [ ! -d .git ]; then rm -f .git; fi
mkdir -p .git/objects/info .git/refs .git/info
was=$(lender .git)
if [ -z "$was" ]; then
    cat >>.git/info/exclude
elif [ "$was" != "$objects" ]; then
    find . -name .git -type d -prune ! -path ./.git | while IFS= read -r submodule; do
        if [ "$(lender "$submodule")" = "$was" ]; then adopt "$submodule"; fi
    done
fi
if [ "$was" != "$objects" ] || ! git config --file .git/config --list >/dev/null; then adopt .git; fi
if ! git rev-parse --git-dir >/dev/null; then rm -f .git/HEAD; echo 'ref: refs/heads/factory-unborn' >.git/HEAD; fi
if [ -f "$objects/info/shallow" ]; then cp "$objects/info/shallow" .git/shallow; fi
unlock

# The checkout's own objects may have gone too. A ref to one of them would keep everything else from being saved.
if [ -z "$was" ] && related "$commit"; then
    git for-each-ref --format='%(refname)' | while read -r ref; do
        git cat-file -e "$ref" || git update-ref -d "$ref"
    done
fi

# HEAD is gone, or is that of a new repository. The files become uncommitted changes to what they were made from.
if ! git rev-parse -q --verify HEAD >/dev/null || { [ -z "$was" ] && ! related HEAD; }; then
    rm -f .git/index
    for tip in HEAD "refs/heads/$branch"; do
        if tip=$(git rev-parse -q --verify "$tip") && ! related "$tip"; then aside "$tip"; fi
    done
    for origin in "refs/heads/$branch" $origins "$commit"; do
        if related "$origin"; then break; fi
    done
    git update-ref --no-deref HEAD "$origin"
    if [ -n "$branch" ]; then
        git update-ref "refs/heads/$branch" HEAD
        git symbolic-ref HEAD "refs/heads/$branch"
    fi
fi
if [ ! -f .git/index ] || ! git ls-files >/dev/null; then rm -f .git/index; git read-tree HEAD; fi
"""

_REFRESH = """
commit=$1 base=$2 base_ref=$3 branch=$4
unlock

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
    "bearings": _BEARINGS,
    "mend": _MEND,
    "refresh": _REFRESH,
    "status": _STATUS,
    "exclude": _EXCLUDE,
    "list": _LIST,
    "uncover": _UNCOVER,
    "snapshot": _SNAPSHOT,
    "pack": _PACK,
}
