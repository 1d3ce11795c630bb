"""Finding sessions by what was said and done in them."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING

from claude_relocate.catalogue.corpus import Corpus
from claude_relocate.catalogue.hit import Hit, Match, make_hit
from claude_relocate.catalogue.index import Index, OnError
from claude_relocate.catalogue.matching import Matching
from claude_relocate.catalogue.query import Query
from claude_relocate.catalogue.session import last_active, make_session
from claude_relocate.catalogue.words import IndexedSession
from claude_relocate.claude.layout.listing import subagent_id, transcript_path
from claude_relocate.claude.layout.profile import Profile
from claude_relocate.claude.live.registry import live_sessions
from claude_relocate.claude.paths import covers, resolve
from claude_relocate.errors import UsageError
from claude_relocate.files import StrPath

if TYPE_CHECKING:
    from claude_relocate.catalogue.traces import Traces


def search_sessions(
    query: str = "",
    *,
    exact: bool = False,
    file: StrPath | None = None,
    commit: str | None = None,
    project: StrPath | Callable[[str], bool] | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    tools: bool = False,
    exclude: str | None = None,
    profile: Profile | None = None,
    on_error: OnError | None = None,
) -> list[Hit]:
    """The sessions, hidden or not, that answer a question or hold some words, the best first.

    Up to three words that some sessions hold as typed give just those sessions, and with `exact` any query does.
    A "quoted phrase" is always required. `tools` also looks in tool calls and their results, for the query as typed.
    `file` gives the sessions that changed it and then those that read it; `commit`, the one that made it and then
    those that mention it. `project` keeps those at or below a folder, or whose project passes a test; `since` and
    `until` keep those that were in use in that time, and `exclude` leaves out the one with this ID.
    `on_error` is told of each file that cannot be read; by default that is a warning.
    """
    if file is not None and commit is not None:
        raise UsageError("give a file or a commit, not both")
    is_tracing = file is not None or commit is not None
    wanted = None if is_tracing and not query.strip() else Query(query)
    corpus = Corpus(Index(profile, on_error=on_error), _filter(project, since, until, exclude))
    hits = _Hits(corpus)
    traces = _traces(corpus, file, commit) if is_tracing else None
    if wanted is None:
        found = [hits.of(entry, traces[entry.transcript.file]) for entry in corpus.only(traces)] if traces else []
        found.sort(key=lambda hit: hit.last_active, reverse=True)
    else:
        found = _by_words(corpus if traces is None else corpus.narrowed(traces), wanted, hits, exact=exact, tools=tools)
    if traces:
        for hit in found:
            hit.reason = traces[hit.transcript].reason
        found.sort(key=lambda hit: hit.reason not in ("changed", "made"))
    return hits.one_for_each_session(found)


def _traces(corpus: Corpus, file: StrPath | None, commit: str | None) -> Traces:
    from claude_relocate.catalogue.traces import traces_of_commit, traces_of_file

    return traces_of_file(corpus, file) if file is not None else traces_of_commit(corpus, commit or "")


def _filter(
    project: StrPath | Callable[[str], bool] | None, since: datetime | None, until: datetime | None, exclude: str | None
) -> Callable[[IndexedSession], bool] | None:
    tests: list[Callable[[IndexedSession], bool]] = []
    if exclude:
        tests.append(lambda entry: exclude not in (entry.transcript.id.partition(".")[0], entry.words.parent))
    if since:
        tests.append(lambda entry: last_active(entry.transcript, entry.words.summary) >= since.timestamp())
    if until:
        tests.append(lambda entry: _first_active(entry) <= until.timestamp())
    if project is not None:
        is_wanted = cache(project if callable(project) else partial(covers, resolve(project)))
        tests.append(lambda entry: is_wanted(entry.transcript.archived_in or entry.words.summary.project or ""))
    if len(tests) < 2:
        return tests[0] if tests else None
    return lambda entry: all(test(entry) for test in tests)


def _first_active(entry: IndexedSession) -> float:
    last = last_active(entry.transcript, entry.words.summary)
    return min(entry.words.began or last, last)


def _by_words(corpus: Corpus, query: Query, hits: _Hits, *, exact: bool, tools: bool) -> list[Hit]:
    matching = Matching(corpus, query)
    in_tools = list(_in_tools(corpus, query, matching.exact, hits)) if tools else []
    in_tools.sort(key=lambda hit: hit.last_active, reverse=True)
    close = not exact and not (query.is_short and (matching.exact or in_tools))
    if close and not in_tools:
        matching.correct_spelling()
    ranked = [(key, hits.of(entry, match, matching.corrections)) for key, entry, match in matching.matches(close=close)]
    said = [hit for _, hit in sorted(ranked, key=itemgetter(0), reverse=True)]
    if not in_tools:
        return said
    # What was asked for is then more likely a pasted error than a question.
    return [*(hit for hit in said if hit.exact), *in_tools, *(hit for hit in said if not hit.exact)]


def _in_tools(corpus: Corpus, query: Query, found: Container[str], hits: _Hits) -> Iterator[Hit]:
    """The sessions in which tools have what was not said."""
    from claude_relocate.catalogue.tool_search import ToolSearch

    for batch in corpus.batches():
        others = [entry for entry in batch if entry.transcript.file not in found]
        matches = ToolSearch(query).run([(entry, query.missing_in(entry.words.text)) for entry in others], corpus.index)
        yield from (
            hits.of(entry, matches[entry.transcript.file]) for entry in others if entry.transcript.file in matches
        )


class _Hits:
    """Makes hits. Old clients filed subagents' transcripts among the sessions, and those stand for their session."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._live = corpus, live_sessions(corpus.index.profile)
        self._parents: dict[str, str] = {}

    def of(self, entry: IndexedSession, match: Match, corrections: dict[str, str] | None = None) -> Hit:
        transcript, words = entry
        if words.parent and words.parent != transcript.id:
            self._parents[transcript.file] = transcript_path(os.path.dirname(transcript.file), words.parent)
        return make_hit(make_session(transcript, words.summary, self._live), match, corrections or {})

    def one_for_each_session(self, hits: Iterable[Hit]) -> list[Hit]:
        parents = {entry.transcript.file: entry for entry in self._corpus.read(set(self._parents.values()))}
        found: dict[str, Hit] = {}
        for hit in hits:
            if parent := parents.get(self._parents.get(hit.transcript, "")):
                number = parent.words.files()[0].read_deeds().subagents.get(subagent_id(hit.transcript), 0)
                match = Match(hit.snippet, number, hit.exact, hit.reason, os.path.basename(hit.transcript))
                hit = self.of(parent, match, hit.corrections)
            found.setdefault(hit.transcript, hit)
        return list(found.values())
