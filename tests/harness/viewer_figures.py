"""Compares every figure on the viewer's page with that of report --json."""

LISTED_TRIGGERS = 3
LISTED_WAITS = 3


def name_of(row):
    return (
        row["name"],
        f"{row['short_file']}:{row['line']}".removesuffix(":0") if row["file"] else "",
    )


def counts_of(row, key):
    """One figure, or two where some were recursive."""
    return list(dict.fromkeys([row[key], row[f"primitive_{key}"]]))


def expected_functions(report, has_calls):
    cpu_ns = report["states"]["cpu"] + report["states"]["gc"]
    has_resumes = has_calls and any(row["resumes"] for row in report["functions"])
    has_longest = has_calls and any(row["longest"] for row in report["functions"])
    for row in report["functions"]:
        cells = {"self": [row["self"]], "total": [row["total"]]}
        if 0 < cpu_ns < report["total"] and report["kind"] != "imported":
            cells |= {"cpuSelf": [row["cpu_self"]], "cpuTotal": [row["cpu_total"]]}
        if has_calls:
            cells |= {"calls": counts_of(row, "calls"), "average": [row["average"] or 0]}
        if has_longest:
            cells["longest"] = [row["longest"] or 0]
        if has_resumes:
            cells["resumes"] = counts_of(row, "resumes")
        yield name_of(row), cells


def expected_tasks(report):
    """Each is followed by its longest waits of 1% or more."""
    keys = {"offCpu": "off_cpu", "longestStep": "longest_step"}
    columns = ["running", "offCpu", "awaiting", "executor", "longestStep"]
    columns += ["count"] * (report["kind"] == "traced")
    for row in report.get("tasks", []):
        yield [list(name_of(row)), {column: [row[keys.get(column, column)]] for column in columns}]
        for column, key, whole in (
            ("offCpu", "blocks", "running"),
            ("awaiting", "awaits", "awaiting"),
        ):
            for wait in [w for w in row[key] if w["time"] * 100 >= row[whole]][:LISTED_WAITS]:
                yield [list(name_of(wait)), {c: [wait["time"]] * (c == column) for c in columns}]


def by_name(rows):
    return sorted((tuple(name), sorted(cells.items())) for name, cells in rows)


def nonzero(times):
    return {state: time_ns for state, time_ns in dict(times).items() if time_ns}


def assert_same_collections(shown, report):
    expected = [row for row in report["gc"]["generations"] if row["time"] or row.get("pauses")]
    for (title, time_ns, pauses, triggers), row in zip(shown, expected, strict=True):
        pause_figures = [row.get(key) for key in ("pauses", "pause_time", "longest_pause")]
        lineless = {"line": 0} if report["kind"] == "traced" else {}
        all_triggers = [[list(name_of(t | lineless)), t["time"]] for t in row["triggers"]]

        assert title in (f"Generation {row['generation']}", "Any generation")
        assert (time_ns, pauses) == (row["time"], pause_figures if row.get("pauses") else [])
        assert triggers == all_triggers[:LISTED_TRIGGERS]


def assert_same_as_report(viewer, report, has_calls=None):
    has_calls = report["kind"] == "traced" if has_calls is None else has_calls
    shown = viewer.read_with_every_function()
    # A report of a range or of some stacks omits the threads with no time. A page keeps its list.
    reported_names = {thread["name"] for thread in report["threads"]}

    assert shown["total"] == report["total"] > 0
    assert shown["cursor"] == ["all", report["total"]]
    assert nonzero(shown["states"]) == nonzero(report["states"])
    assert sorted(
        (name, total, sorted(map(tuple, states)))
        for name, total, states in shown["threads"]
        if total or name in reported_names
    ) == sorted(
        (thread["name"], sum(thread["states"].values()), sorted(nonzero(thread["states"]).items()))
        for thread in report["threads"]
    )
    assert by_name(shown["functions"]) == by_name(expected_functions(report, has_calls))
    assert_same_collections(shown["generations"], report)
    assert shown["tasks"] == list(expected_tasks(report))
