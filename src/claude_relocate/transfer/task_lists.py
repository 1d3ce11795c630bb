"""Plans the import of named task lists. No task is removed, and of two states of one the later counts."""

from pathlib import Path

from msgspec.structs import replace

from claude_relocate.bundle.format import File, ProjectRole, part_of
from claude_relocate.claude.layout import task_lists
from claude_relocate.claude.layout.task_lists import Task, Tasks
from claude_relocate.errors import Refused
from claude_relocate.files.decoding import parse_document
from claude_relocate.files.splice import respell_document
from claude_relocate.merge.arrival import Arrival
from claude_relocate.merge.merger import Merger
from claude_relocate.safe_text import counted
from claude_relocate.transfer.bundle_arrivals import BundleArrivals

_MOST_TASK_BYTES = 1 << 20


def plan_task_lists(merger: Merger, arrivals: BundleArrivals, files: list[File]) -> None:
    """`files` are those of one project that belong to no session."""
    lists: dict[str, dict[str, File]] = {}
    for file in files:
        if (part := part_of(file)).role is ProjectRole.TASK:
            name, _, task = part.name.partition("/")
            lists.setdefault(name, {})[Path(task).stem] = file
    for name, tasks in lists.items():
        if _may_arrive(merger, arrivals, name, next(iter(tasks.values())).project):
            _merge(merger, arrivals, name, tasks)


def _may_arrive(merger: Merger, arrivals: BundleArrivals, name: str, project: int) -> bool:
    """A task is an order to whichever session reads it, so a stranger's stay out of other projects' lists."""
    profile = merger.plan.profile
    is_in_use = task_lists.is_sessions_own(name) or task_lists.list_folder(profile, name).exists()
    if not is_in_use or task_lists.named_task_list(profile, arrivals.destination.projects[project]) == name:
        return True
    return arrivals.screens[project].grant(f"tasks for the list {name}, which other projects may use")


def _merge(merger: Merger, arrivals: BundleArrivals, name: str, files: dict[str, File]) -> None:
    folder = task_lists.list_folder(merger.plan.profile, name)
    present: Tasks = {number: _task(Arrival.of(path)) for number, path in task_lists.task_files(folder).items()}
    arriving = {number: task for number, file in files.items() if (task := _task(arrivals.file(file)))}
    merger.plan.notes += [f"{files[one].name} is left out: it is no task." for one in files if one not in arriving]
    if not arriving:
        return
    numbers, changed = task_lists.numbers_here(arriving, present, folder), 0
    for old, new in numbers.items():
        task, target = task_lists.renumbered(arriving[old], new, numbers), task_lists.task_file(folder, new)
        arrival = _with_content(arrivals.file(files[old]), arriving[old], task)
        if not (there := merger.present(target)):
            merger.put(arrival, target)
        elif task != present.get(new) and files[old].mtime_ns > there.mtime_ns:
            merger.supersede(arrival, target)
        else:
            continue
        changed += 1
    if changed:
        merger.plan.summary.append(("tasks", f"{counted(changed, 'task')} in the list {name}"))


def _task(arrival: Arrival) -> Task:
    """Empty for a file that is none."""
    try:
        return parse_document(b"".join(arrival.content()), Path()) if arrival.size <= _MOST_TASK_BYTES else {}
    except Refused:
        return {}


def _with_content(arrival: Arrival, old: Task, new: Task) -> Arrival:
    data = respell_document(b"".join(arrival.content()), old, new)
    return replace(arrival, read=lambda: iter([data]), size=len(data))
