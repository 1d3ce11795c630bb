"""The picker's list of sessions. It ends with the session to resume, or with None."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import Screen
from textual.widgets import Input, Static

from claude_relocate.catalogue.lookup import find_session
from claude_relocate.catalogue.query import Query
from claude_relocate.catalogue.session import Session
from claude_relocate.catalogue.session_list import current_git_branch, git_worktrees
from claude_relocate.catalogue.snippets import without_markup
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.cli.output import age, size
from claude_relocate.cli.picker.choices import (
    Choice,
    Found,
    ListScope,
    SessionCache,
    grouped,
    is_pull_request,
    matching,
)
from claude_relocate.cli.picker.preview import Decision, Preview, marked, whole
from claude_relocate.cli.picker.widgets import ACCENT, QUIET, Keys, Rows, line
from claude_relocate.cli.sessions import short_path
from claude_relocate.errors import RelocateError, describe
from claude_relocate.sessions.read import read_conversation

# The pause in typing or moving after which files are read.
_PAUSE = 0.12
_WIDE = 110
# Among so many messages, the last few with words are looked for.
_GLANCE_REACH = 100


class Picker(App[Session]):
    CSS_PATH = "picker.tcss"
    TITLE = "claude-relocate resume"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, profile: Profile, folder: str, query: str = "") -> None:
        super().__init__(ansi_color=True)
        self._list = SessionList(SessionCache(profile, folder), query)

    def get_default_screen(self) -> Screen[None]:
        return self._list


class SessionList(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, action, priority=True)
        for keys, action in {
            "up,ctrl+p": "move(-1, 0)",
            "down,ctrl+n": "move(1, 0)",
            "pageup": "move(0, -1)",
            "pagedown": "move(0, 1)",
            "enter": "accept",
            "tab": "preview",
            "ctrl+r": "rename",
            "ctrl+a": "widen('EVERYWHERE')",
            "ctrl+w": "widen('WORKTREES')",
            "ctrl+b": "only_git_branch",
            "escape": "back",
        }.items()
    ]
    AUTO_FOCUS = "#search"

    def __init__(self, session_cache: SessionCache, text: str) -> None:
        super().__init__()
        self.choices: list[Choice] = []
        self._cache = session_cache
        has_own = not text and any(not session.hidden for session in session_cache.sessions(ListScope.PROJECT))
        self._scope = ListScope.PROJECT if has_own else ListScope.EVERYWHERE
        self._has_worktrees = len(git_worktrees(session_cache.folder)) > 1
        self._git_branch: str | None = None
        self._first_text, self._text = text, ""
        self._query: Query | None = None
        # None while the search of the content runs.
        self._found: Found | None = {}
        self._corrections: dict[str, str] = {}
        self._renaming: Session | None = None
        self._exists = cache(os.path.isdir)
        self._latest_jobs: dict[str, object] = {}
        self._one_reader = threading.Lock()
        self._search = Input(placeholder="Search titles and conversations, or paste a pull request URL", id="search")
        self._name_input = Input(placeholder="A name for this session", id="name")
        self._rows, self._keys = Rows(self._draw, 2), Keys({})
        self._heading, self._problem, self._last_said = Static(id="heading"), Static(id="problem"), Static()
        self._glance = VerticalScroll(self._last_said, id="glance", can_focus=False)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._search
        yield self._name_input
        yield Horizontal(self._rows, self._glance)
        yield self._problem
        yield self._keys

    def on_mount(self) -> None:
        self._search.cursor_blink = self._name_input.cursor_blink = self._search.select_on_focus = False
        self._name_input.border_title = "Rename"
        self._search.value = self._first_text
        self._take_query()
        self._show()

    def on_resize(self, event: events.Resize) -> None:
        self._glance.display = event.size.width >= _WIDE
        self.on_rows_moved()

    @property
    def chosen(self) -> Session | None:
        return self.choices[self._rows.cursor].session if self.choices else None

    @property
    def _hit(self) -> int | None:
        """The message of the chosen session that the search found."""
        hit = self.choices[self._rows.cursor].hit if self.choices else None
        return hit.message if hit else None

    def _show(self, *, staying_on: Session | None = None) -> None:
        """Work out the list anew."""
        sessions = self._cache.sessions(self._scope)
        if self._git_branch:
            sessions = [session for session in sessions if session.git_branch == self._git_branch]
        if self._query:
            self.choices = matching(sessions, self._query, self._found or {})
        else:
            self.choices = grouped([session for session in sessions if not session.hidden])
        files = [choice.session.transcript for choice in self.choices]
        self._rows.when_empty = "" if self._found is None else "Nothing matches." if self._query else "No sessions."
        self._rows.fill(
            len(files), files.index(staying_on.transcript) if staying_on and staying_on.transcript in files else 0
        )

        place = (
            short_path(self._cache.folder, self._cache.profile)
            if self._scope is ListScope.PROJECT
            else self._scope.value
        )
        facts = [f"{len(files):,} in {place}" + (f" on {self._git_branch}" if self._git_branch else "")]
        facts += [f"{right} instead of {typed}" for typed, right in self._corrections.items()]
        if self._found is None:
            facts.append("searching…")
        elif self._scope is not ListScope.EVERYWHERE and (elsewhere := len(self._found.keys() - files)):
            facts.append(f"{elsewhere:,} more elsewhere (ctrl+a)")
        self._heading.update(Text.assemble(("Resume a session  ", "bold"), line(" · ".join(facts), QUIET)))
        self._show_keys()
        if self._cache.problems:
            self._tell(self._cache.problems.pop())

    def _show_keys(self) -> None:
        if self._renaming:
            return self._keys.show({"enter": "save", "esc": "cancel"})
        keys = {"enter": "resume", "tab": "preview and branch", "ctrl+r": "rename"}
        keys["ctrl+a"] = ListScope.PROJECT.value if self._scope is ListScope.EVERYWHERE else ListScope.EVERYWHERE.value
        if self._has_worktrees:
            keys["ctrl+w"] = "this worktree" if self._scope is ListScope.WORKTREES else ListScope.WORKTREES.value
        keys["ctrl+b"] = "any git branch" if self._git_branch else "this git branch"
        self._keys.show(keys | {"esc": "clear" if self._text else "quit"})

    def _draw(self, index: int, has_cursor: bool, width: int) -> list[Text]:
        choice = self.choices[index]
        session, indent = choice.session, "  " if choice.is_branch else ""
        is_gone = session.project is not None and not self._exists(session.project)
        flags = [
            ("close", QUIET, choice.hit and not choice.hit.exact),
            ("live", "green", session.live),
            ("bg", "blue", session.background),
            ("archived", "yellow", session.archived),
            ("folder missing", "red", is_gone),
            ("hidden", "magenta", session.hidden),
        ]
        right = Text.assemble(*((f"  {flag}", colour) for flag, colour, is_set in flags if is_set))
        right.append(f"{age(session.last_active.timestamp()):>10}", QUIET)
        title = marked(line(session.title, f"bold {ACCENT}" if has_cursor else ""), self._query)
        first = Text.assemble(("└ " if choice.is_branch else "", QUIET), title)
        first.truncate(max(width - right.cell_len, 8), overflow="ellipsis", pad=True)

        is_elsewhere = session.project != self._cache.folder or self._scope is ListScope.EVERYWHERE
        facts = [short_path(session.project, self._cache.profile) if is_elsewhere else None]
        snippet = choice.hit.snippet if choice.hit and choice.hit.snippet != session.title else None
        facts += (
            [self._near_match(without_markup(snippet), width)] if snippet else [session.git_branch, size(session.bytes)]
        )
        second = marked(line(" · ".join(filter(None, facts)), QUIET), self._query)
        return [first + right, Text.assemble(indent, second)]

    def _near_match(self, snippet: str, width: int) -> str:
        """A snippet without so much of its start that the match would fall off the line."""
        spans = self._query.spans(snippet) if self._query else []
        start = snippet.find(" ", max(0, spans[0][0] - width // 5), spans[0][0]) if spans else -1
        return f"…{snippet[start + 1 :]}" if start > 0 and spans[0][0] > width // 3 else snippet

    def _tell(self, problem: str) -> None:
        self._problem.update(line(problem, "red"))
        self._problem.display = bool(problem)

    def _attempt[T](self, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except (RelocateError, OSError) as error:
            self._tell(describe(error))
            return None

    def _in_background[T](
        self, kind: str, work: Callable[[], T], use: Callable[[T | None], object], pause: float
    ) -> None:
        """Run `work` after a pause, unless a newer job of its kind comes. Quitting never waits for it."""
        app, job = self.app, object()
        self._latest_jobs[kind] = job

        def run() -> None:
            outcome: Future[T] = Future()
            with self._one_reader:
                if self._latest_jobs.get(kind) is not job:
                    return
                try:
                    outcome.set_result(work())
                except Exception as error:
                    outcome.set_exception(error)
            with suppress(RuntimeError):  # the picker has closed meanwhile
                app.call_later(lambda: self._latest_jobs.get(kind) is job and use(self._attempt(outcome.result)))

        self.set_timer(pause, threading.Thread(target=run, daemon=True).start)

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is not self._search:
            return
        if event.value == " " and not self._text:  # as in Claude Code's picker
            self._search.value = ""
            return self.action_preview()
        self._take_query()

    def _take_query(self) -> None:
        if (text := self._search.value.strip()) == self._text:
            return
        self._tell("")
        self._latest_jobs.pop("search", None)
        self._text, self._query = text, self._attempt(partial(Query, text)) if text else None
        self._found, self._corrections = None if self._query else {}, {}
        if self._query:
            if is_pull_request(text) and "/" in text:  # a URL names its repository, wherever that is
                self._scope = ListScope.EVERYWHERE
            self._in_background("search", partial(self._cache.look_inside, text), self._add_found, _PAUSE)
        self._show()

    def _add_found(self, found: Found | None) -> None:
        self._found = found or {}
        if self._query and (hit := next(iter(self._found.values()), None)):
            self._corrections, self._query = hit.corrections, self._query.corrected(hit.corrections)
        self._show(staying_on=self.chosen)

    def on_rows_moved(self) -> None:
        self._latest_jobs.pop("glance", None)
        if self._glance.display and (session := self.chosen):
            self._in_background("glance", partial(self._last_words, session, self._hit), self._show_glance, _PAUSE / 2)
        else:
            self._show_glance(None)

    def _last_words(self, session: Session, hit: int | None) -> Text:
        """The last few things said, or those from the hit on."""
        last = _GLANCE_REACH if hit is None else None
        messages = read_conversation(session, around=hit, context=_GLANCE_REACH, last=last).messages
        said = [message for message in messages if message.text or message.number == hit]
        start = next((index for index, message in enumerate(said) if message.number == hit), max(0, len(said) - 8))
        return Text("\n\n").join(whole(message, session.project, self._query, 400) for message in said[start:][:8])

    def _show_glance(self, text: Text | None) -> None:
        self._last_said.update(text or "")
        (self._glance.scroll_home if self._hit else self._glance.scroll_end)(animate=False)

    def on_rows_chosen(self) -> None:
        self.action_accept()

    def action_move(self, rows: int, pages: int) -> None:
        self._rows.move(rows, pages)

    def action_widen(self, name: str) -> None:
        self._scope = ListScope.PROJECT if self._scope is ListScope[name] else ListScope[name]
        self._show(staying_on=self.chosen)

    def action_only_git_branch(self) -> None:
        current = current_git_branch(self._cache.folder)
        self._git_branch = None if self._git_branch else current
        self._tell("" if current else "This folder is not on a git branch.")
        self._show(staying_on=self.chosen)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While a name is typed, the keys are those of a text field."""
        return not self._renaming or action in ("accept", "back")

    def action_accept(self) -> None:
        self._take_query()  # keys that were typed ahead may still be on their way
        if self._renaming:
            from claude_relocate.sessions.rename import rename_session

            session = self._renaming
            if self._attempt(partial(rename_session, session, self._name_input.value, profile=self._cache.profile)):
                self._cache.forget()
                self._set_renaming(None)
                self._show(staying_on=session)
        elif self.chosen:
            self.app.exit(self.chosen)

    def action_rename(self) -> None:
        if session := self.chosen:
            self._name_input.value = session.name or ""
            self._set_renaming(session)

    def _set_renaming(self, session: Session | None) -> None:
        self._renaming = session
        self._name_input.display, self._search.display = bool(session), not session
        self.set_focus(self._name_input if session else self._search)
        self._tell("")
        self._show_keys()

    def action_back(self) -> None:
        if self._renaming:
            self._set_renaming(None)
        elif self._search.value:
            self._search.value = ""
        else:
            self.app.exit()

    def action_preview(self) -> None:
        session = self.chosen
        if session and (conversation := self._attempt(partial(read_conversation, session, full=True))):
            self.app.push_screen(Preview(conversation, self._query, self._hit), partial(self._decide, session))

    def _decide(self, session: Session, decision: Decision) -> None:
        if decision and decision[0] == "resume":
            self.app.exit(session)
        elif decision:
            from claude_relocate.sessions.branch import branch_session

            profile = self._cache.profile
            if new := self._attempt(partial(branch_session, session, at=decision[1], profile=profile)):
                self.app.exit(find_session(new, profile=profile))
