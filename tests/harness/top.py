"""Reads the tables that top draws, on a screen or in a snapshot."""

import re

TIME = r"(?:-|[\d.]+ [num]?s)"
THREAD_ROW = re.compile(r"^[> ] *(\d+) (.*?) +([\d.]+|-) +(?:[\d.]+|-)  \[(.*)\]", re.M)
FUNCTION_ROW = re.compile(rf"^((?: +(?:{TIME}|[\d.]+%)){{5}})  (\S.*)$", re.M)
UNIT_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
FIGURES = ("self CPU", "total CPU", "self wall", "total wall")


def to_seconds(time):
    number, _, unit = time.partition(" ")
    return float(number) * UNIT_SECONDS[unit] if unit else 0


def thread_rows(text):
    """By name, which for a process is its command."""
    return {
        name.strip(): {"id": int(number), "cpu": 0 if cpu == "-" else float(cpu), "bar": bar}
        for number, name, cpu, bar in THREAD_ROW.findall(text)
    }


def function_rows(text):
    """From the top down, with the four figures as they are spelled. It needs 100 columns."""
    return {
        name: dict(zip(FIGURES, re.findall(TIME, figures), strict=True))
        for figures, name in FUNCTION_ROW.findall(text)
    }


def total_cpu_seconds(text, function):
    rows = function_rows(text)
    return sum(to_seconds(rows[name]["total CPU"]) for name in rows if f":{function}:" in name)
