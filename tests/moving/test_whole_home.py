"""The test that fails when a new client stores a project's path in a new place.

The real client uses every feature that we know, the project moves, and the whole home folder is searched. The search
here shares no code with the product's.
"""

import json
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from claude_relocate import diagnose

from support import rich
from support.model import call
from support.samples import read, write
from support.world import eventually

# Files that are wholly what was said, or a copy of an earlier state.
CONVERSATION_FILES = (".claude/plans/*", ".claude/paste-cache/*", ".claude/tasks/*", "*/tool-results/*")
BACKUPS = (".claude/backups/*", ".claude/file-history/*", ".claude/relocate/log/*")
# The fields of other files that are, as `file: record type.field`.
CONVERSATION_FIELDS = (
    *(f"*.jsonl: {kind}.{field}" for kind in ("user", "assistant") for field in ("message.*", "toolUseResult*")),
    *("*.jsonl: attachment.attachment.*", "*.jsonl: attachment.rendered*", "*.jsonl: api-request*"),
    *("*.jsonl: last-prompt.lastPrompt", "*.jsonl: queue-operation.content", "*.jsonl: call-started.input*"),
    *("*.jsonl: system.content", "*.jsonl: system.commandRun.*", "*.jsonl: system.hookInfos.*"),
    *("history.jsonl: .display", "history.jsonl: .pastedContents.*", "state.json: .intent"),
    *("history.jsonl: .inlinePastes.*.content", "*.jsonl: assistant.wireToolInputs.*"),
)


def build(claude, home):
    old, world = rich.make_project(claude, home / "app"), claude.world
    write(old / ".githooks/pre-commit", "")
    write(old / "node_modules/x", "")
    world.git(old, "config", "core.hooksPath", ".githooks")
    world.git(old, "remote", "add", "origin", "https://github.com/example/app.git")
    settings = {"worktree": {"symlinkDirectories": ["node_modules"]}, "permissions": {"deny": [f"Read(/{old}/.env)"]}}
    settings["hooks"] = {"Stop": [{"hooks": [{"type": "command", "command": f"sh {write(old / 'hook.sh', '')}"}]}]}
    write(world.profile.settings, read(world.profile.settings) | settings)

    market = {"name": "local", "owner": {"name": "Test"}, "plugins": [{"name": "hello", "source": "./hello"}]}
    write(old / "market/.claude-plugin/marketplace.json", market)
    write(old / "market/hello/.claude-plugin/plugin.json", {"name": "hello", "version": "1.0.0"})
    claude.run(old, "plugin", "marketplace", "add", old / "market")
    claude.run(old, "plugin", "install", "hello@local", "--scope", "project")
    for scope in "local", "user", "project":
        claude.run(old, "mcp", "add", "--scope", scope, scope, "--", "/bin/sh", write(old / "server.sh", ""))
    write(old / ".claude/settings.local.json", {"enabledMcpjsonServers": ["project"]})

    rich.make_main_session(claude, old)
    rich.make_worktree_session(claude, old)
    rich.make_plan_session(claude, old)
    rich.make_isolated_subagent(claude, old)
    claude.ask(old / "src", "hello from a subfolder")
    claude.ask(old, call("EnterWorktree", name="entered"), "--permission-mode", "acceptEdits")
    claude.ask(old, call("CronCreate", cron="0 9 1 1 *", prompt="hello", durable=True))
    claude.ask(old, "a fork", "--resume", rich.MAIN, "--fork-session")
    claude.ask(old, "/compact", "--resume", rich.MAIN)
    visit_from_another_project(claude, claude.trust(home / "other"), old)
    flags = ["--worktree", "job", "--add-dir", old / "src", "--disallowedTools", f"Read(/{old}/key)"]
    with rich.background_job(claude, old, *flags, "--", f"BACKGROUND-MARK in {old}"):
        eventually(lambda: "BACKGROUND-MARK" in json.dumps(claude.model.turns[-1]))
    return old


def visit_from_another_project(claude, other, project):
    """An added folder, a remembered rule, a checkpoint, a paste, and at last `/cd`."""
    terminal = claude.open(other, "--permission-mode", "acceptEdits", until=rich.EDITING)
    terminal.enter(f"/add-dir {project}")
    terminal.choose("remember this directory", "Down", "Enter")
    terminal.wait("Added")
    terminal.turn(call("Write", file_path=project / "new.txt", content="new\n"))
    terminal.turn("\n".join(f"log line {number} from {project}/src" for number in range(60)))
    terminal.enter(f"/cd {project}")
    terminal.wait("Moved to")
    terminal.turn("hello after cd")
    terminal.leave()


def strings(value, field=""):
    """Each key and string with its field, and the list that it is in."""
    for key, item in enumerate(value) if isinstance(value, list) else value.items():
        if isinstance(key, str):
            yield f"{field}.{key}", key, []
        if isinstance(item, str):
            yield f"{field}.{key}", item, value if isinstance(value, list) else []
        elif isinstance(item, list | dict):
            yield from strings(item, f"{field}.{key}")


def hits(path, pattern, as_twin):
    """The fields that name the old path and are no twinned rule. Text has one field, without a name."""
    text = os.readlink(path) if path.is_symlink() else path.read_bytes().decode("utf-8", "replace")
    if not pattern.search(text):
        return
    has_lines = ".jsonl" in path.suffixes
    if path.suffix != ".json" and not has_lines:
        yield ""
        return
    for record in map(json.loads, text.strip().split("\n") if has_lines else [text]):
        for field, string, siblings in strings(record, record.get("type", "")):
            rules = [*siblings, *string.split(",")]
            if any(pattern.search(rule) and as_twin(rule) not in rules for rule in string.split(",")):
                yield field


def test_every_trace_of_the_old_path_is_accounted_for(claude, home, cli, profile):
    old, new = build(claude, home), home / "code/shop"
    pattern = re.compile(f"{re.escape(str(old))}|{profile.folder(str(old)).name}")
    said = cli("move", old, new, "--folder").stderr
    named = set(re.findall(r"note: (.*) still names", said))
    logs = re.search(r"note: Logs, .* the old path: (.*)", said)[1].split(", ")

    unexplained, explained = set(), set()
    for path in (Path(folder, name) for folder, folders, files in os.walk(home) for name in folders + files):
        name = path.relative_to(home).as_posix()
        if any(fnmatchcase(name, kind) for kind in CONVERSATION_FILES + BACKUPS):
            continue
        if any(place.match(log) for place in (path, *path.parents) for log in logs):
            continue
        if pattern.search(name):
            unexplained.add(name)
        if path.is_symlink() or path.is_file():
            kind_of_file = path.name.removesuffix(".record")
            for field in hits(path, pattern, lambda rule: rule.replace(str(old), str(new))):
                is_said = any(fnmatchcase(f"{kind_of_file}: {field}", kind) for kind in CONVERSATION_FIELDS)
                (explained if is_said or str(path) in named else unexplained).add(f"{name}: {field}")
    assert sorted(unexplained) == []
    assert any("user.message" in hit for hit in explained)
    # Only the team's own files are left. A client that adds a field makes this list longer: give the field its place.
    assert named == {str(new / ".mcp.json")}
    assert {finding.path for finding in diagnose()} == named
