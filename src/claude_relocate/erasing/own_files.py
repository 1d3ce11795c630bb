"""What can go with a session: its own files, without those that a session which stays still uses."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from claude_relocate.changes.plan import Delete, DropFolder, Plan
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.layout.projects import project_folders, read_folder, transcripts_in
from claude_relocate.claude.layout.session import SAVED_OUTPUTS, TRANSCRIPT_SUFFIX, Area, Role, StoredSession
from claude_relocate.claude.layout.session_files import Files
from claude_relocate.claude.paths.places import Form
from claude_relocate.files.folders import walk
from claude_relocate.files.workers import share_out
from claude_relocate.state import session_files

# We cannot tell what else the first is to the user. The second is the user's work, and the system clears it away.
LEFT_ALONE = (Role.UNKNOWN, Role.SCRATCH)


class OwnFiles:
    def __init__(self, profile: Profile, ids: Collection[str]) -> None:
        self._profile = profile
        self._finder = session_files(profile)
        self._folders = project_folders(profile)
        # One ID can be in several folders.
        self.sessions = [one for folder in self._folders for one in read_folder(folder, ids).sessions]
        self.sessions += map(self._remains, sorted(set(ids) - {session.id for session in self.sessions}))
        self._files = {session: self._finder.of(session) for session in self.sessions}

    def of(self, session: StoredSession) -> Files:
        return {part: path for part, path in self._files[session].items() if part.role is not Role.BORROWED}

    def plan_removal(self, plan: Plan, sessions: Collection[StoredSession]) -> int:
        """Add the steps that remove these sessions' files and emptied folders. Returns the bytes that go."""
        needed, steps = self._needed_by_others(sessions), {}
        for session in sessions:
            for part, path in self.of(session).items():
                if part.role in LEFT_ALONE:
                    plan.notes.append(f"{path} stays.")
                elif os.path.realpath(path) in needed:
                    plan.notes.append(f"{path} stays, since another session uses it.")
                else:
                    form = Form.TRANSCRIPT if path.suffix == TRANSCRIPT_SUFFIX else Form.OTHER
                    steps[path] = Delete(path, session.id, form)
        folders = {folder for session in sessions for folder in self._own_folders(session)}
        for folder in folders:  # the empty files by which the client locks them
            locks = (Path(entry.path) for _, entry in walk(folder) if entry.is_file() and not entry.stat().st_size)
            steps |= {lock: Delete(lock) for lock in locks if lock not in steps and lock.name.startswith(".")}
        inner = {Path(entry.path) for one in folders for _, entry in walk(one) if entry.is_dir(follow_symlinks=False)}
        plan.steps += [*steps.values(), *map(DropFolder, folders | inner)]
        plan.sessions |= {session.id for session in sessions}
        plan.count("files", len(steps))
        return sum(path.lstat().st_size for path in steps)

    def _remains(self, session: str) -> StoredSession:
        """A session whose transcript is gone can have left other files."""
        folders = (folder for folder in self._folders if os.path.isdir(os.path.join(folder, session)))
        return StoredSession(session, Path(next(folders, self._profile.projects)), entries=(session,))

    def _own_folders(self, session: StoredSession) -> Iterator[Path]:
        candidates = [session.folder / session.id]
        for role in Role:
            folder, has_name, _ = role.template.partition("/{name}")
            if role.area is Area.PROFILE and has_name and "{" in folder and role is not Role.JOB:
                candidates.append(self._profile.root / folder.format(id=session.id, short=session.id[:8]))
        candidates += [path.parent for part, path in self._files[session].items() if part.role is Role.JOB]
        return (folder for folder in candidates if folder.is_dir() and not folder.is_symlink())

    def _needed_by_others(self, sessions: Collection[StoredSession]) -> set[str]:
        """A fork points to its parent's saved output, and has the same plan."""
        parts = (part for session in sessions for part in self.of(session))
        may_be_shared = any(part.role is Role.PLAN or part.name.startswith(f"{SAVED_OUTPUTS}/") for part in parts)
        folders = self._folders if may_be_shared else []
        going = {str(session.transcript) for session in sessions}
        others = [one for folder in folders for one in transcripts_in(folder) if one.path not in going]

        def needed_by(transcript: os.DirEntry[str]) -> list[str]:
            other = StoredSession(Path(transcript).stem, Path(transcript).parent)
            return [os.path.realpath(path) for path in self._finder.referred_to(other).values()]

        return {
            path for paths in share_out(needed_by, others, [one.stat().st_size for one in others]) for path in paths
        }
