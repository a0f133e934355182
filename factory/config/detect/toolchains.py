"""Node, Go and Rust projects, whose own tools know how to install and test them."""

import json
import re
import tomllib

from factory.config.detect.tree import MAX_READS, Proposal, Tree, chain, hide, table

_NODE_NEEDS = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}


def node(tree: Tree) -> Proposal:
    package = tree.manifest("package.json", json.loads)
    lock = tree.first(*_NODE_LOCKS)
    declared = str(package.get("packageManager")).partition("@")[0]
    manager = declared if declared in _NODE_LOCKS.values() else _NODE_LOCKS.get(lock or "", "npm")
    locked = any(name in tree.files for name, owner in _NODE_LOCKS.items() if owner == manager)
    setup = None
    if any(map(package.get, _NODE_NEEDS)) or "pnpm-workspace.yaml" in tree.files:
        hidden = hide(tree, "node_modules")
        setup = chain(_node_install(tree, manager, locked), hidden and f"mkdir -p node_modules && {hidden}")
    scripts = {name: str(script) for name, script in table(package, "scripts").items()}
    return Proposal(setup, _node_check(manager, scripts))


def _node_install(tree: Tree, manager: str, locked: bool) -> str:
    if manager == "npm":
        return "npm ci" if locked else "npm install --no-package-lock"
    if not locked:
        return f"{manager} install"
    modern_yarn = manager == "yarn" and "__metadata:" in tree.text("yarn.lock")
    return f"{manager} install {'--immutable' if modern_yarn else '--frozen-lockfile'}"


def _node_check(manager: str, scripts: dict[str, str]) -> str | None:
    test = scripts.get("test", "").strip()
    if "no test specified" in test or re.fullmatch(r"(true|exit 0|echo [^&;|]*(&& exit \d)?)?", test):
        return None
    # CI=true keeps test runners out of their watch mode.
    if manager == "npm" and re.search(r"\baud(it)?\b", scripts.get("posttest", "")):  # An audit needs the network.
        return chain("npm run pretest" if "pretest" in scripts else None, "CI=true npm test --ignore-scripts")
    return f"CI=true {manager} test"


def go(tree: Tree) -> Proposal:
    if "go.mod" not in tree.files:
        return Proposal()
    downloads = re.search(r"^require\b", tree.text("go.mod"), re.MULTILINE) and "vendor/modules.txt" not in tree.files
    return Proposal("go mod download" if downloads else None, "go test ./..." if tree.sources(r"_test\.go$") else None)


def rust(tree: Tree) -> Proposal:
    if "Cargo.toml" not in tree.files:
        return Proposal()
    manifests = [tree.manifest(name, tomllib.loads) for name in tree.sources(r"(^|/)Cargo\.toml$")[:MAX_READS]]
    tables = [part for cargo in manifests for part in (cargo, cargo.get("workspace"), *table(cargo, "target").values())]
    downloads = any(key.endswith("dependencies") and value for part in tables for key, value in table(part).items())
    tested = tree.sources(r"(^|/)tests(/.*)?\.rs$") or any(
        re.search(r"#\[(cfg\(test\)|(\w+::)?test\b)|//[/!] ```", tree.text(name))
        for name in tree.sources(r"\.rs$")[:MAX_READS]
    )
    return Proposal("cargo fetch" if downloads else None, "cargo test --workspace --offline" if tested else None)
