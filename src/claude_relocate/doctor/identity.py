"""Notes by which a folder is known again after a rename: its inode and its time of birth.

The inode alone proves nothing, since ext4 hands a deleted folder's inode to the next one made. Each note is a small
file in `relocate/identities/`, named so that the start hook finds it with one `stat`. That hook imports this
module, so it imports next to nothing.
"""

import json
import os

from claude_relocate.files.birth import birth_time

FORMAT = 1


class Note:
    def __init__(self, path: str, inode: int, born: int | None, mount: str) -> None:
        self.path, self.inode, self.born = path, inode, born
        # The mount point that it lay under, which tells an unmounted drive from a deleted folder.
        self.mount = mount
        # The paths that this folder had, and those that it seems to have had, while sessions are left under them.
        self.former: list[str] = []
        self.guessed: list[str] = []

    def is_of(self, folder: str) -> bool:
        try:
            return self.born is not None and os.stat(folder).st_ino == self.inode and birth_time(folder) == self.born
        except OSError:
            return False


def note_file(state: str, folder: str) -> str:
    status = os.stat(folder)
    return os.path.join(state, "identities", f"{status.st_dev:x}-{status.st_ino:x}.json")


def read_note(file: str) -> Note | None:
    """None for a note that is missing, damaged or of a later format."""
    try:
        with open(file, "rb") as opened:
            fields = json.loads(opened.read())
        note = Note(fields["path"], fields["inode"], fields["born"], fields["mount"])
        note.former, note.guessed = fields["former"], fields["guessed"]
        is_sound = all(isinstance(path, str) for path in [note.path, note.mount, *note.former, *note.guessed])
        is_sound = is_sound and isinstance(note.inode, int) and isinstance(note.born, int | None)
        return note if fields["format"] == FORMAT and is_sound else None
    except OSError, ValueError, KeyError, TypeError:
        return None


def read_notes(state: str) -> list[Note]:
    folder = os.path.join(state, "identities")
    files = [os.path.join(folder, name) for name in os.listdir(folder)] if os.path.isdir(folder) else []
    return [note for file in files if file.endswith(".json") and (note := read_note(file))]


def take_note(state: str, folder: str) -> Note:
    """Note the folder that is at this path now, and keep the paths that it had before."""
    file, mount = note_file(state, folder), folder
    while not os.path.ismount(mount) and os.path.dirname(mount) != mount:
        mount = os.path.dirname(mount)
    note, earlier = Note(folder, os.stat(folder).st_ino, birth_time(folder), mount), read_note(file)
    if earlier and earlier.born == note.born and (note.born is not None or earlier.path == folder):
        note.former = [path for path in dict.fromkeys([*earlier.former, earlier.path]) if path != folder]
        note.guessed = earlier.guessed
    if not earlier or vars(earlier) != vars(note):
        write_note(state, note)
    return note


def write_note(state: str, note: Note) -> None:
    file = note_file(state, note.path)
    for needed in state, os.path.dirname(file):
        os.makedirs(needed, 0o700, exist_ok=True)
    # A note that a power cut loses is simply taken again, so it is not synced.
    with open(draft := f"{file}.{os.getpid()}.tmp", "w", encoding="ascii") as opened:
        json.dump({"format": FORMAT, **vars(note)}, opened)
    os.replace(draft, file)
