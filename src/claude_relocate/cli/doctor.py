from typing import TYPE_CHECKING

import click

from claude_relocate.cli.output import (
    confirm,
    dry_run_option,
    example,
    is_interactive,
    json_option,
    note,
    note_no_profile,
    say,
    say_json,
)
from claude_relocate.safe_text import counted

if TYPE_CHECKING:
    from claude_relocate.changes.apply import Outcome
    from claude_relocate.doctor.findings import Finding


@click.command("doctor", epilog=example("doctor", "doctor --fix --root /mnt/data"))
@click.option("--fix", is_flag=True, help="Mend all that is beyond doubt. `undo` takes that back.")
@click.option(
    "--root", "roots", multiple=True, type=click.Path(readable=False), help="Also search this folder for projects."
)
@click.option(
    "--trust", is_flag=True, help="With --fix: say yes to trust, allow rules and MCP servers following every project."
)
@dry_run_option
@json_option
@click.pass_context
def command(ctx: click.Context, fix: bool, roots: tuple[str, ...], trust: bool, dry_run: bool, as_json: bool) -> None:
    """Find and mend moved projects and damaged sessions.

    It searches the home folder and the parents of known projects, shows its evidence, and changes nothing without
    --fix. It exits 1 while something needs mending.
    """
    from claude_relocate.claude.layout.profile import Profile
    from claude_relocate.doctor.diagnosis import diagnose

    if trust and not fix:
        raise click.UsageError("--trust goes with --fix")
    profile, outcomes = Profile(), []
    if fix and profile.exists():
        from claude_relocate.cli.progress import progress_bar
        from claude_relocate.doctor.repair import repair

        with progress_bar("Mending") as progress:
            ask = trust or (not dry_run and _ask_for_trust)
            done = repair(roots=roots, trust=ask, dry_run=dry_run, progress=progress, profile=profile)
        findings, outcomes = done.findings, [done.outcome, *done.later]
    else:
        findings = diagnose(roots=roots, profile=profile, write_cache=not dry_run)
    left = [finding for finding in findings if finding.needs_mending and not finding.fixed]
    _print(findings, outcomes, as_json=as_json)
    if not profile.exists():
        note_no_profile(profile.root)
    elif not as_json:
        _sum_up(left, operations=sum(outcome.operation is not None for outcome in outcomes))
    ctx.exit(1 if left else 0)


def _print(findings: list[Finding], outcomes: list[Outcome], *, as_json: bool) -> None:
    if as_json:
        say_json(findings)
    elif findings:
        say("\n\n".join(_paragraphs(findings)))
    for outcome in outcomes:
        if as_json:
            for line in outcome.plan.notes:
                note(f"note: {line}")
        elif outcome.plan.steps:
            from claude_relocate.cli.planning import report

            say("")
            report(outcome, as_json=False)


def _paragraphs(findings: list[Finding]) -> list[str]:
    untrusted = [finding for finding in findings if finding.kind.value == "trust-left" and not finding.fixed]
    paragraphs = [_lines(finding) for finding in findings if finding not in untrusted]
    if untrusted:
        paragraphs.append(
            [
                f"trust-left  {counted(len(untrusted), 'project')}",
                "  Trust, allow rules or MCP servers stay at the old path, since a stranger's clone can look the same.",
                "  If the folder is your own, its move brings them along; `doctor --fix --trust` does that for all.",
                *(f"  $ {finding.fix}" for finding in untrusted),
            ]
        )
    return list(map(_joined, paragraphs))


def _joined(lines: list[str]) -> str:
    # A line break in a folder's name must not pass for a line of ours.
    return "\n".join(line.replace("\n", "\ufffd") for line in lines)


def _lines(finding: Finding) -> list[str]:
    lines = [finding.message]
    for candidate in finding.candidates:
        reasons = [*(f"+ {reason}" for reason in candidate.evidence), *(f"- {doubt}" for doubt in candidate.doubts)]
        if finding.target:
            lines += reasons
        else:
            lines += [candidate.path, *(f"  {reason}" for reason in reasons), f"  $ {candidate.fix}"]
    if finding.fix and not finding.fixed and (finding.target or not finding.candidates):
        lines.append(f"$ {finding.fix}")
    head = f"{finding.kind.value}{' (fixed)' if finding.fixed else ''}  {finding.path}"
    return [head, *(f"  {line}" for line in lines)]


def _ask_for_trust(finding: Finding) -> bool:
    if is_interactive():
        note(_joined(_lines(finding)[:-1]))
    return confirm(f"Is {finding.target} your own folder, so that trust, allow rules and MCP servers may follow?")


def _sum_up(left: list[Finding], *, operations: int) -> None:
    automatic = sum(finding.automatic for finding in left)
    if operations == 1:
        note("`claude-relocate undo` takes this back.")
    elif operations:
        note(f"Mending uncovered more, so it took {operations} operations. Each `claude-relocate undo` takes back one.")
    if automatic:
        note(f"`claude-relocate doctor --fix` mends {counted(automatic, 'finding')}.")
    if len(left) > automatic:
        note(f"{counted(len(left) - automatic, 'finding needs', 'findings need')} you: see above.")
    if not left:
        note("Nothing needs mending.")
