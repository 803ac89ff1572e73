"""JUnit XML, with a suite for each file and a failed test for each finding."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dllint.engine.results import Fault, Finding
from dllint.report.terminal import printable
from dllint.report.text import fault_line, plain_lines

_PACKAGE = "org.dllint"


def junit(findings: Sequence[Finding], faults: Sequence[Fault]) -> str:
    root = Element("testsuites", name="dllint")
    for filename, group in groupby(findings, key=lambda finding: finding.filename):
        suite = SubElement(root, "testsuite", name=printable(filename), package=_PACKAGE)
        for finding in group:
            _add_failure(suite, finding)
    if faults or not findings:
        suite = SubElement(root, "testsuite", name="dllint", package=_PACKAGE)
        for fault in faults:
            case = SubElement(suite, "testcase", name="internal fault", classname="dllint")
            SubElement(case, "error", message=printable(fault_line(fault)))
        if not faults:
            SubElement(suite, "testcase", name="No errors found", classname="dllint")
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(element.findall(f".//{tag}"))))
    indent(root)
    # Character references keep it valid whatever the terminal's encoding is.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _add_failure(suite: Element, finding: Finding) -> None:
    case = SubElement(suite, "testcase", name=f"{_PACKAGE}.{finding.code}")
    case.set("classname", printable(os.path.splitext(finding.filename)[0]))
    case.set("line", str(finding.location.row))
    case.set("column", str(finding.location.column))
    failure = SubElement(case, "failure", type=finding.severity, message=printable(finding.message))
    failure.text = "\n".join(map(printable, plain_lines(finding).split("\n")))
