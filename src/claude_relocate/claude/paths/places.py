"""The table of every place where Claude Code acts on a project's path, as of 2.1.358.

A new place is one row in `PLACES`; a new kind of file is a `Form` and one row in a table of files, below or in
`layout.steering`. Move, import, undo and doctor all follow, and `stale_fields` names what this table lacks.
What is absent stays on purpose. `attachment.snapshot.workingDirectory`, for one, must go stale: the client compares
it with the real folder, and that is how the model learns of the move.
"""

import re
from enum import Enum, StrEnum
from typing import NamedTuple


class Form(StrEnum):
    """A kind of file. The operation log stores these values."""

    TRANSCRIPT = "transcript"
    HISTORY = "history"
    ALIASES = "aliases"
    MEMORY_INDEX = "memory-index"
    CONFIG = "config"
    SETTINGS = "settings"
    PLUGINS = "plugins"
    MARKETPLACES = "marketplaces"
    # A background session, or a project's scheduled tasks.
    JOB = "job"
    SESSIONS_INDEX = "sessions-index"
    SUBAGENT = "subagent"
    WORKFLOW = "workflow"
    DESKTOP = "desktop"
    # Any document whose objects have only whole paths for strings.
    PATH_TABLE = "archive"
    OTHER = "other"

    @property
    def has_lines(self) -> bool:
        return self in (Form.TRANSCRIPT, Form.HISTORY, Form.ALIASES, Form.MEMORY_INDEX)

    @property
    def is_document(self) -> bool:
        return not self.has_lines and self is not Form.OTHER

    @property
    def is_session_document(self) -> bool:
        return self in SESSION_FILES.values()


class Holds(Enum):
    PATH = "a whole path"
    FILE = "a path that may be relative"
    FILE_KEYS = "an object whose keys are such paths"
    PROJECT_KEYS = "the object of project entries"
    PATH_SET = "a list of paths without repeats"
    TEXT = "text with paths in it"
    VALUE = "a value that a program is given"
    COMMAND = "a shell command"
    PROGRAM = "an object with a literal `command` and `args`"
    ARGUMENTS = "a list of a program and its arguments"
    LAUNCHER = "the same in one string, as a JSON list or with double quotes"
    FLAGS = "a list of Claude Code's own flags"
    HOOKS = "the object of hooks by event"
    ALLOW_RULES = "a list of rules that follow"
    ALLOWED_PATH = "a path or pattern that is opened to the model"
    ALLOWED_COMMAND = "a pattern for commands that are let through"
    # These lists restrict, so their items stay and gain twins.
    GUARD_RULES = "permission rules"
    GUARD_PATHS = "the sandbox's paths"
    GUARD_GLOBS = "patterns for whole paths"
    GUARD_TEXTS = "rules in prose"
    GUARD_CREDENTIALS = "objects with one of the sandbox's paths"
    GUARD_SERVERS = "objects that describe an MCP server"
    DIGESTS = "an object whose keys and values are hashes of paths"


class Place(NamedTuple):
    form: Form
    # Dotted keys; `*` stands for every member or item.
    field: str
    holds: Holds = Holds.PATH
    # It lets Claude Code run or reach something, so it follows only a move that the user vouches for.
    grants: bool = False
    # The client ignores it, so a move leaves it. On another machine it is the only way to find the file.
    import_only: bool = False


WORKTREE_KEYS = ("originalCwd", "preEnterOriginalCwd", "worktreePath", "extensionRoot")


def _worktree(form: Form, prefix: str) -> list[Place]:
    return [Place(form, f"{prefix}.{key}") for key in WORKTREE_KEYS]


def _servers(prefix: str) -> list[Place]:
    fields = {"*": Holds.PROGRAM, "*.env.*": Holds.VALUE, "*.cwd": Holds.TEXT, "*.headersHelper": Holds.COMMAND}
    return [Place(Form.CONFIG, f"{prefix}.{field}", holds, grants=True) for field, holds in fields.items()]


def _marketplaces(form: Form, prefix: str) -> list[Place]:
    """One that is declared inline lists its plugins, each with a source of its own."""
    fields = {"path": Holds.TEXT, "url": Holds.VALUE, "headersHelper": Holds.COMMAND}
    fields |= {f"plugins.*.source.{field}": holds for field, holds in fields.items()}
    fields |= {"plugins.*.source.command": Holds.COMMAND, "plugins.*.headersHelper": Holds.COMMAND}
    if form is Form.MARKETPLACES:
        fields["path"] = Holds.PATH
    return [Place(form, f"{prefix}.source.{field}", holds, grants=True) for field, holds in fields.items()]


def _settings(holds: Holds, *fields: str, grants: bool = True) -> list[Place]:
    return [Place(Form.SETTINGS, field, holds, grants) for field in fields]


# Lists of paths that may be relative to the project.
RELATIVE_GRANTS = ("permissions.additionalDirectories", "sandbox.filesystem.allowRead", "sandbox.filesystem.allowWrite")

PLACES = [
    Place(Form.TRANSCRIPT, "cwd"),
    Place(Form.TRANSCRIPT, "relocatedCwd"),
    Place(Form.TRANSCRIPT, "snapshot.trackedFileBackups", Holds.FILE_KEYS),
    Place(Form.TRANSCRIPT, "snapshot.trackedFileBackups.*.realParentDir"),
    Place(Form.TRANSCRIPT, "trackingPath", Holds.FILE),
    Place(Form.TRANSCRIPT, "backup.realParentDir"),
    *_worktree(Form.TRANSCRIPT, "worktreeSession"),
    Place(Form.TRANSCRIPT, "toolUseResult.persistedOutputPath", import_only=True),
    Place(Form.SUBAGENT, "worktreePath"),
    Place(Form.SUBAGENT, "cwd"),
    Place(Form.WORKFLOW, "scriptPath"),
    Place(Form.HISTORY, "project"),
    *_worktree(Form.CONFIG, "projects.*.activeWorktreeSession"),
    *_servers("projects.*.mcpServers"),
    *_servers("mcpServers"),
    Place(Form.CONFIG, "projects.*.allowedTools", Holds.ALLOW_RULES, grants=True),
    Place(Form.CONFIG, "projects", Holds.PROJECT_KEYS),
    Place(Form.CONFIG, "githubRepoPaths.*", Holds.PATH_SET),
    Place(Form.CONFIG, "worktreeWaysBack", Holds.DIGESTS),
    *_settings(Holds.GUARD_RULES, "permissions.deny", "permissions.ask", grants=False),
    *_settings(Holds.GUARD_PATHS, "sandbox.filesystem.denyRead", "sandbox.filesystem.denyWrite", grants=False),
    *_settings(Holds.GUARD_CREDENTIALS, "sandbox.credentials.files", grants=False),
    *_settings(Holds.GUARD_GLOBS, "claudeMdExcludes", grants=False),
    *_settings(Holds.GUARD_TEXTS, "autoMode.soft_deny", "autoMode.hard_deny", grants=False),
    *_settings(Holds.GUARD_SERVERS, "deniedMcpServers", grants=False),
    # Of a hook, only the twin of its condition goes ahead without trust.
    *_settings(Holds.HOOKS, "hooks", grants=False),
    *_settings(Holds.ALLOW_RULES, "permissions.allow"),
    *_settings(Holds.ALLOWED_PATH, *(f"{field}.*" for field in RELATIVE_GRANTS)),
    *_settings(Holds.ALLOWED_PATH, "autoMode.allow.*", "autoMode.environment.*", "sandbox.network.allowUnixSockets.*"),
    *_settings(Holds.ALLOWED_COMMAND, "sandbox.excludedCommands.*"),
    *_settings(Holds.TEXT, "sandbox.ignoreViolations.*.*", "sandbox.network.tlsTerminate.*"),
    *_settings(Holds.TEXT, "autoMemoryDirectory", "plansDirectory", "spinnerTipsOverride.tipsFile"),
    *_settings(Holds.TEXT, "sshConfigs.*.sshIdentityFile"),
    *_marketplaces(Form.SETTINGS, "extraKnownMarketplaces.*"),
    *_marketplaces(Form.SETTINGS, "additionalMarketplaces.*"),
    *_settings(Holds.VALUE, "env.*", "pluginConfigs.*.options.*", "pluginConfigs.*.options.*.*"),
    *_settings(Holds.VALUE, "pluginConfigs.*.mcpServers.*.*", "pluginConfigs.*.mcpServers.*.*.*"),
    *_settings(Holds.COMMAND, "statusLine.command", "subagentStatusLine.command", "fileSuggestion.command"),
    *_settings(Holds.COMMAND, "apiKeyHelper", "otelHeadersHelper", "proxyAuthHelper"),
    *_settings(Holds.COMMAND, "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *_settings(Holds.PROGRAM, "sandbox.ripgrep"),
    *_settings(Holds.ARGUMENTS, "allowedMcpServers.*.serverCommand"),
    *_settings(Holds.LAUNCHER, "processWrapper"),
    Place(Form.PLUGINS, "plugins.*.*.projectPath", grants=True),
    *_marketplaces(Form.MARKETPLACES, "*"),
    Place(Form.MARKETPLACES, "*.installLocation", grants=True),
    Place(Form.JOB, "cwd", grants=True),
    Place(Form.JOB, "worktreePath", grants=True),
    Place(Form.JOB, "respawnFlags", Holds.FLAGS, grants=True),
    Place(Form.JOB, "linkScanPath"),
    Place(Form.JOB, "tasks.*.createdInProject", grants=True),
    Place(Form.SESSIONS_INDEX, "originalPath"),
    Place(Form.SESSIONS_INDEX, "entries.*.fullPath"),
    Place(Form.SESSIONS_INDEX, "entries.*.projectPath"),
    Place(Form.DESKTOP, "cwd"),
    Place(Form.DESKTOP, "originCwd"),
    Place(Form.DESKTOP, "worktreePath"),
    Place(Form.PATH_TABLE, "*.*"),
]

# In a project's folder under `projects/`.
FOLDER_FILES = {
    ".session-aliases": Form.ALIASES,
    "sessions-index.json": Form.SESSIONS_INDEX,
    "memory/MEMORY.md": Form.MEMORY_INDEX,
}
# The documents in a session's own folder there, as patterns for their whole path in lower case.
SESSION_FILES = {
    r".*\.meta\.json": Form.SUBAGENT,
    r"[^/]+/workflows/[^/]+\.json": Form.WORKFLOW,
}

# The keys of a project's entry that let Claude Code run something, and those that hold it back.
TRUST_KEY = "hasTrustDialogAccepted"
SERVERS_KEY = "mcpServers"
GRANT_KEYS = (TRUST_KEY, "allowedTools", SERVERS_KEY, "enabledMcpjsonServers", "hasClaudeMdExternalIncludesApproved")
GUARD_KEYS = ("disabledMcpjsonServers", "disabledMcpServers")


def form_in_memory(name: str) -> Form:
    return form_in_folder(f"memory/{name}")


def is_session_json(relative: str) -> bool:
    """Whether this is JSON that the client keeps for a session, of a known form or not."""
    return re.fullmatch(r"[0-9a-f-]{36}/(?!tool-results/).*\.json", relative, re.S) is not None


def form_in_folder(relative: str) -> Form:
    """The form of a file in a project's folder, from its path there with forward slashes."""
    if not relative.startswith("memory/"):
        # The client records its own calls to the model, such as a compaction's, in `calls.jsonl.record`.
        is_set_aside = ".jsonl.superseded-" in relative
        if (relative.endswith((".jsonl", ".jsonl.record")) or is_set_aside) and "/tool-results/" not in relative:
            return Form.TRANSCRIPT
        # On macOS and Windows, the client finds a file in any case.
        for pattern, form in SESSION_FILES.items():
            if re.fullmatch(pattern, relative.casefold(), re.S):
                return form
    return FOLDER_FILES.get(relative, Form.OTHER)
