"""Writes the parts of files that follow from the settings, the kinds of error and the alert rules.

Each such part lies between two comments, "Generated from ..." and "End of the generated part". With --check, nothing is
written, and the exit status is 1 if a part is out of date.
"""

import csv
import itertools
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent
PART = re.compile(r"(Generated from [^\n]*\n).*?(^[^\n]*End of the generated part)", re.DOTALL | re.MULTILINE)


def macro_rows(path: Path) -> list[list[str]]:
    """The arguments of each line that calls a macro."""
    calls = re.findall(r"^LEVEE_\w+\((.*)\)$", path.read_text(), re.MULTILINE)
    return list(csv.reader(calls, skipinitialspace=True, escapechar="\\"))


def settings() -> list[list[str]]:
    return macro_rows(ROOT / "server/config/settings.inc")


def errors() -> list[list[str]]:
    """The kinds of error of the registered pipelines, by number."""
    listed = re.findall(r"set\(pipelines\s([^)]*)\)", (ROOT / "kernels/CMakeLists.txt").read_text())[0]
    paths = [
        ROOT / "kernels/errors/error_table.inc",
        *(ROOT / "kernels" / one / "errors.inc" for one in listed.split()),
    ]
    return sorted((row for path in paths if path.exists() for row in macro_rows(path)), key=lambda row: int(row[0]))


def table(heading: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield ""
    yield f"| {' | '.join(heading)} |"
    yield "|" + "---|" * len(heading)
    yield from (f"| {' | '.join(row)} |" for row in rows)


def settings_in_proto() -> Iterator[str]:
    for number, name, *_, meaning in settings():
        without_links = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", meaning)
        yield from textwrap.wrap(without_links + ".", 120, initial_indent="  // ", subsequent_indent="  // ")
        yield f"  optional uint32 {name} = {number};"


def settings_in_manual() -> Iterator[str]:
    for group, rows in itertools.groupby(settings(), key=lambda row: row[5]):
        cells = [[f"`{name}`", in_words or default, meaning] for _, name, default, *_, in_words, meaning in rows]
        yield from table([group, "Default", "Meaning"], cells)
    yield ""


def errors_in_proto() -> Iterator[str]:
    return (f"  ERROR_KIND_{name.upper()} = {number};" for number, _, name, *_ in errors())


def errors_in_manual() -> Iterator[str]:
    for pipeline, rows in itertools.groupby(errors(), key=lambda row: row[3]):
        yield f"\n### `{pipeline}`" if pipeline else "\n### Any pipeline"
        cells = [
            [f"{number} `{name}`", stage, severity.removeprefix("k").lower(), *words]
            for number, _, name, _, stage, severity, _, *words in rows
        ]
        yield from table(["Kind", "Stage", "Severity", "What was wrong", "What is lost", "Fields", "What to do"], cells)
    yield ""


def alert_rules() -> Iterator[str]:
    groups = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    rules = [rule for group in groups for rule in group["rules"] if "alert" in rule]
    yield "constexpr auto kRules = std::to_array<AlertRule>({"
    for rule in rules:
        area = rule["labels"]["area"].capitalize().replace("Gpu", "GPU")
        threshold = [*re.findall(r" > ([\d.]+)", rule["expr"]), "{}"][0]
        window = [*re.findall(r"(\d+m)\b", rule["expr"]), "0m"][0]
        yield f'    {{"{rule["alert"]}", "{area}", {threshold}, {window}in, {rule.get("for", "0m")}in}},'
    yield "});"
    (burst,) = (rule["expr"] for rule in rules if rule["alert"] == "LeveeUnitErrorBurst")
    yield "// So few errors are no burst, however few the events."
    yield f"constexpr double kFewErrors = {burst.split()[-1]};"


def main() -> int:
    parts = {
        "proto/levee/v1/config.proto": settings_in_proto(),
        "proto/levee/v1/error_kind.proto": errors_in_proto(),
        "docs/reference/configuration.md": settings_in_manual(),
        "docs/reference/errors.md": errors_in_manual(),
        "client/cli/report/alert_rules.inc": alert_rules(),
    }
    status = 0
    for name, lines in parts.items():
        old = (ROOT / name).read_text()
        before, start, end, after = PART.split(old)
        new = before + start + "".join(line + "\n" for line in lines) + end + after
        if new != old and "--check" in sys.argv:
            print(f"{name} is out of date; run ./run generate", file=sys.stderr)
            status = 1
        elif new != old:
            (ROOT / name).write_text(new)
    return status


if __name__ == "__main__":
    sys.exit(main())
