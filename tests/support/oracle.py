"""What a move must make of a transcript's line, by plain parsing. It shares no code with the rewriter."""

import json
import re

UNPARSED = object()


def parse(line):
    def reject(constant):
        raise ValueError(constant)

    try:
        record = json.loads(
            line.removeprefix(b"\xef\xbb\xbf").decode("utf-8", "surrogateescape"), parse_constant=reject
        )
    except ValueError, RecursionError:
        return UNPARSED
    return record if isinstance(record, dict) else UNPARSED


def expected(record, pairs):
    def moved(path):
        for old, new in pairs:
            if isinstance(path, str) and (path == old or path.startswith(old + "/")):
                return new + path[len(old) :]
        return path

    def change(holder, *keys):
        if isinstance(holder, dict):
            holder.update({key: moved(holder[key]) for key in keys if key in holder})

    change(record, "cwd", "relocatedCwd", "trackingPath")
    change(record.get("backup"), "realParentDir")
    change(record.get("worktreeSession"), "originalCwd", "preEnterOriginalCwd", "worktreePath", "extensionRoot")
    snapshot = record.get("snapshot")
    if isinstance(snapshot, dict) and isinstance(files := snapshot.get("trackedFileBackups"), dict):
        snapshot["trackedFileBackups"] = {name if moved(name) in files else moved(name): files[name] for name in files}
        for backup in files.values():
            change(backup, "realParentDir")
    return record


def parts(line):
    """A whole line, or a damaged one cut before and after each object on it that is whole and inside no other."""
    if parse(line) is not UNPARSED:
        return [line]
    found, done, read = [], 0, 0
    for start in (match.start() for match in re.finditer(rb'\A\{|\{\s*"[\w$-]+"\s*:', line)):
        ends = (match.end() for match in re.compile(rb"\}").finditer(line, start)) if start >= read else ()
        if end := next((end for end in ends if parse(line[start:end]) is not UNPARSED), None):
            read = end
            if not line[:start].strip() or line[end:].lstrip()[:1] not in (b",", b"]", b"}"):
                found += [line[done:start], line[start:end]]
                done = end
    return [*found, line[done:]]


def check(before, after, pairs):
    """Returns the number of lines that had to change."""
    changed = 0
    for old_line, new_line in zip(before.split(b"\n"), after.split(b"\n"), strict=True):
        changed += old_line != new_line
        for old, new in zip(parts(old_line), parts(new_line), strict=True):
            record = parse(old)
            wanted = UNPARSED if record is UNPARSED else json.dumps(expected(parse(old), pairs))
            if record is UNPARSED or wanted == json.dumps(record):
                assert new == old
            else:
                assert json.dumps(parse(new)) == wanted  # as text, so that the order of keys counts
    return changed
