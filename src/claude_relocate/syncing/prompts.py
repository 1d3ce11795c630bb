"""A prompt in the history travels with its session, so that it is also erased with that."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from claude_relocate.claude.layout.history import history_blocks, prompt_key, prompts
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.files.backward import lines_backward

# How a prompt's name starts.
PROMPT = "prompt:"
# Up to this many sessions are looked for one by one, which is quicker than parsing all.
_FEW = 8


class SessionPrompt(NamedTuple):
    session: str
    # Stands for it among the names of what a parcel carries.
    name: str
    line: bytes
    pastes: list[str]


def session_prompts(blocks: Iterable[bytes]) -> Iterator[SessionPrompt]:
    for line, prompt in prompts(blocks):
        name = f"{PROMPT}{prompt_key(prompt):x}"
        yield SessionPrompt(prompt.session_id or "", name, line, prompt.paste_hashes)


def prompts_by_session(profile: Profile, sessions: Collection[str]) -> dict[str, list[SessionPrompt]]:
    found: dict[str, list[SessionPrompt]] = {session: [] for session in sessions}
    for block in history_blocks(profile):
        if len(sessions) <= _FEW:
            lines = [line for session in sessions for line in lines_backward(block, session.encode())]
            block = b"\n".join(reversed(dict.fromkeys(lines)))
        for prompt in session_prompts([block]):
            if prompt.session in found:
                found[prompt.session].append(prompt)
    return found
