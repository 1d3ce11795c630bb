"""Projects on disk with the sessions that worked in them, as `doctor` needs both to recognise a folder."""

import os
import random
import subprocess
from datetime import UTC, datetime

from .needs import need
from .samples import add_prompt, set_entry, write
from .transcripts import Script

WORDS = [
    "amber",
    "anchor",
    "atlas",
    "badge",
    "basket",
    "beacon",
    "billing",
    "bridge",
    "cache",
    "canvas",
    "cedar",
    "chart",
    "cipher",
    "comet",
    "coral",
    "courier",
    "delta",
    "ember",
    "fable",
    "falcon",
    "fern",
    "forge",
    "garden",
    "glacier",
    "harbor",
    "hazel",
    "invoice",
    "iris",
    "jade",
    "kernel",
    "lantern",
    "ledger",
    "lotus",
    "maple",
    "meadow",
    "metric",
    "nectar",
    "nova",
    "oasis",
    "onyx",
    "orbit",
    "parcel",
    "pebble",
    "pilot",
    "prism",
    "quartz",
    "radar",
    "raven",
    "relay",
    "ripple",
    "saddle",
    "sensor",
    "signal",
    "slate",
    "spruce",
    "summit",
    "tandem",
    "thistle",
    "ticket",
    "timber",
    "token",
    "tundra",
    "vault",
    "velvet",
    "walnut",
    "willow",
    "zephyr",
]
# What a project of each kind starts with. Every such project has the same lines in these.
SCAFFOLDS = {
    "py": ["README.md", "pyproject.toml", "src/main.py", "src/utils.py", "tests/conftest.py"],
    "ts": ["README.md", "package.json", "tsconfig.json", "src/index.ts", "src/App.tsx"],
}
_GIT = {
    **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "Test"),
    **dict.fromkeys(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"], "test@example.invalid"),
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}


def git(folder, *arguments):
    need("git")
    command = ["git", "-C", str(folder), "-c", "gc.auto=0", *map(str, arguments)]
    environment = {"PATH": os.environ["PATH"], **_GIT}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


class LiveScript(Script):
    """Its records bear the present time, as those of a session that runs now."""

    def chain(self, kind, **fields):
        return super().chain(kind, timestamp=datetime.now(UTC).isoformat(), **fields)


class Project:
    def __init__(self, profile, path, *, seed=None, repository=True, remote=None, kind="py", like=None):
        """`like` is another project, whose file names it has too."""
        self.profile, self.path, self.kind = profile, path, like.kind if like else kind
        self.random = random.Random(str(path.name if seed is None else seed))
        self.is_repository, self.remote, self.branch = repository, remote, "main"
        names = ["_".join(self.random.sample(WORDS, 2)) for _ in range(self.random.randint(5, 9))]
        self.own_files = like.own_files if like else [f"src/{name}.{self.kind}" for name in names]
        self.sessions = []
        for name in SCAFFOLDS[self.kind]:
            write(path / name, "".join(f"# line {n} of the scaffold's {name}\n" for n in range(5)))
        for name in self.own_files:
            write(path / name, self.lines(8))
        if repository:
            git(path, "init", "-q", "-b", "main")
            self.commit()
            if remote:
                git(path, "remote", "add", "origin", remote)

    def lines(self, count):
        return "".join(f"{'_'.join(self.random.sample(WORDS, 3))} = {self.random.random()}\n" for _ in range(count))

    def commit(self):
        git(self.path, "add", "-A")
        return git(self.path, "commit", "--allow-empty", "-m", " ".join(self.random.sample(WORDS, 3)))

    def work(self, *, reads=3, edits=1, boilerplate=1, commits=False, status=True, inside="", **fields):
        """A session. `status` is the git status that newer clients record at the start."""
        folder = self.path / inside
        script = LiveScript(self.profile, folder, gitBranch=self.branch if self.is_repository else "", **fields)
        if status:
            snapshot = {"workingDirectory": str(folder), "isWorktree": False}
            script.chain("attachment", attachment={"type": "environment", "snapshot": snapshot})
        if status and self.is_repository:
            context = {"gitStatus": "Status:\n(clean)\n\nRecent commits:\n" + git(self.path, "log", "--oneline", "-5")}
            script.chain("attachment", attachment={"type": "session_context", "context": context})
        script.user(prompt := "look at the " + " ".join(self.random.sample(WORDS, 2)))
        for name in self.random.sample(SCAFFOLDS[self.kind], boilerplate) + self.random.sample(self.own_files, reads):
            numbered = enumerate((self.path / name).read_text().split("\n"), 1)
            script.tool("Read", {"file_path": self.path / name}, "\n".join(f"{n}\t{line}" for n, line in numbered))
        for name in self.random.sample(self.own_files, edits):
            with open(self.path / name, "a") as file:
                file.write(added := self.lines(2))
            script.tool("Edit", {"file_path": self.path / name, "old_string": "", "new_string": added}, "updated")
        if commits and self.is_repository:
            script.tool("Bash", {"command": "git commit -am work"}, self.commit())
            if self.remote:
                script.tool("Bash", {"command": "git push"}, f"To {self.remote}\n   main -> main")
        script.assistant("ack")
        add_prompt(self.profile, folder, prompt, script.id)
        set_entry(self.profile, self.path, hasTrustDialogAccepted=True)
        self.sessions.append(script.id)
        return script

    def clone(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        git(self.path, "clone", "-q", ".", path)
        if self.remote:
            git(path, "remote", "set-url", "origin", self.remote)
        return path

    def move(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = self.path.rename(path)
        return path
