"""A session that the sender has only in its archive need not come back to life where it is archived too."""

from claude_relocate.bundle.archived import ArchiveFolder, open_archived_bundle, transcript_in
from claude_relocate.claude.transcript.overlap import RecordChain, read_chain
from claude_relocate.errors import Refused


def archived_chain(archive: ArchiveFolder, session: str) -> RecordChain:
    """Empty unless this archive has the session, and can be read."""
    try:
        with open_archived_bundle(archive.path(session)) as bundle:
            return read_chain(bundle.lines(transcript_in(bundle)))
    except OSError, Refused:
        return RecordChain()
