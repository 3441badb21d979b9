"""Spends half its CPU in one place, then half in 200 others."""

from protocol import run_round, spin

scope = {"spin": spin}
for number in range(200):
    exec(f"def place_{number}(): return spin(0.002)", scope)


def first():
    return spin(0.4)


run_round(lambda: {"first": first(), "rest": sum(scope[f"place_{n}"]() for n in range(200))})
