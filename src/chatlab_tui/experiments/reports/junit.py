"""For CI: a suite for each condition, with a case for each requirement and each run."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from chatlab_tui.experiments.reports import wording
from chatlab_tui.experiments.reports.conclusions import requirement_line
from chatlab_tui.experiments.reports.results import Group, Results
from chatlab_tui.experiments.scoring.runs import Run
from chatlab_tui.text import one_line, visible

_NOT_XML = re.compile("[\ufffe\uffff]")
_KINDS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write(results: Results) -> Iterator[str]:
    root = Element("testsuites", name=one_line(results.design.title))
    root.extend(_suite(results, group) for group in results.groups)
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        element.attrib |= {total: str(len(element.findall(f".//{tag}"))) for total, tag in _KINDS.items()}
    ElementTree.indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield _NOT_XML.sub("\ufffd", visible(ElementTree.tostring(root, "unicode")))


def _suite(results: Results, group: Group) -> Element:
    name = one_line(
        ": ".join([results.design.title, *[group.condition.label] * bool(group.condition.values)]), 200
    )
    suite = Element("testsuite", name=name)
    for requirement in (r for r in results.findings.requirements if r.condition is group.condition):
        case = SubElement(
            suite, "testcase", classname=name, name=one_line(f"required: {requirement.score.name}")
        )
        if not requirement.met:
            SubElement(case, "failure", message=one_line(requirement_line(results, requirement)))
    for run in group.runs:
        about = one_line(", ".join(map(str, run.row.values.values())), 60)
        title = wording.run_name(run) + (about and f": {about}")
        _fill(SubElement(suite, "testcase", classname=name, name=title), results, run)
    SubElement(suite, "system-out").text = "\n".join([wording.headline(results), *wording.notes(results)])
    return suite


def _fill(case: Element, results: Results, run: Run) -> None:
    """A run fails by the scores of 1 or 0 that are required or, if none is, by any."""
    trial = run.trial
    binary = [score for score in run.condition.scores if score.name in results.findings.binary]
    deciding = [score for score in binary if score.require is not None] or binary
    faults = [trial.result.detail] if trial.result.state == "failed" else []
    faults += (verdict.problem for verdict in run.verdicts.values() if verdict.failed)
    if faults:
        SubElement(case, "error", message=one_line(faults[0]))
    elif not trial.ended or any(score.name not in run.scores for score in deciding):
        SubElement(case, "skipped", message="Not finished.")
    elif missed := [score for score in deciding if run.scores[score.name].value != 1]:
        names = {name for score in missed for name in (score.name, *score.all_of)}
        shown = [s for s in binary if s.name in names and run.scores[s.name].value != 1]
        message = "; ".join(
            f"{score.name}: {wording.scored(score, run.scores[score.name])}" for score in shown
        )
        reasons = [
            f"{s.name}, model-judged: {run.verdicts[s.name].reason}" for s in shown if s.name in run.verdicts
        ]
        setup, messages = results.transcript(trial)
        said = (f"{setup.labels[m.speaker]}: {m.text}" for m in messages)
        text = "\n\n".join([*reasons, f"chatlab open {trial.conversation}", *said])
        SubElement(case, "failure", message=one_line(message, 300)).text = text[:20_000]
