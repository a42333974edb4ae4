"""JUnit XML, which CI services show as a test report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from codeguard._files.paths import write_atomically

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


@dataclass(frozen=True)
class Result:
    """One test. `failed` is a wrong answer, and `error` is no answer."""

    name: str
    status: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    details: str = ""
    # `file:line`, which some services turn into a link.
    where: str = ""
    seconds: float = 0.0


def write_junit(
    path: Path, suite: str, results: Sequence[Result], properties: Sequence[tuple[str, str]] = ()
) -> None:
    statuses = [result.status for result in results]
    totals = {
        "name": suite,
        "tests": str(len(results)),
        "failures": str(statuses.count("failed")),
        "errors": str(statuses.count("error")),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    parent = ElementTree.SubElement(root, "testsuite", totals, skipped=str(statuses.count("skipped")))
    if properties:
        listed = ElementTree.SubElement(parent, "properties")
        for name, value in properties:
            ElementTree.SubElement(listed, "property", name=name, value=value)
    for result in results:
        case = ElementTree.SubElement(
            parent, "testcase", classname=suite, name=result.name, time=f"{result.seconds:.3f}"
        )
        if place := re.fullmatch(r"(.+):(\d+)", result.where):
            case.attrib |= {"file": place[1], "line": place[2]}
        if result.status != "passed":
            element = ElementTree.SubElement(case, _ELEMENTS[result.status], message=result.message)
            element.text = result.details
    ElementTree.indent(root)
    # XML cannot hold control characters, even escaped, so spell them out.
    text = _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", ElementTree.tostring(root, "unicode"))
    write_atomically(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')
