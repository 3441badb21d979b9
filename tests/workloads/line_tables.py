"""Prints the line table of every code object in the standard library, with the interpreter's own
answers on both sides of each change of line: FIRST_LINE TABLE_IN_HEX OFFSET LINE OFFSET LINE ...
"""

import ctypes
import dis
import itertools
import os
import sys
import warnings
from importlib.machinery import SourceFileLoader

address_to_line = ctypes.pythonapi.PyCode_Addr2Line
address_to_line.argtypes = [ctypes.py_object, ctypes.c_int]


def line_starts(code):
    if sys.version_info < (3, 10):
        return [offset for offset, _ in dis.findlinestarts(code)]
    ranges = (entry for entry in code.co_lines() if entry[0] < entry[1])
    return [next(same)[0] for _, same in itertools.groupby(ranges, lambda entry: entry[2])]


def describe(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    answers = []
    starts = line_starts(code)
    for start, end in zip(starts, [*starts[1:], len(code.co_code)]):
        for offset in (start, end - 2):
            answers += [offset, max(address_to_line(code, offset), 0)]
    print(code.co_firstlineno, table.hex() or "-", *answers)
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            describe(constant)


warnings.simplefilter("ignore")
for folder, subfolders, names in os.walk(os.path.dirname(os.__file__)):
    subfolders[:] = [name for name in subfolders if name != "site-packages"]
    for name in names:
        if name.endswith(".py"):
            try:
                # The loader compiles a file only if it has no cached bytecode.
                describe(SourceFileLoader(name, os.path.join(folder, name)).get_code(name))
            except SyntaxError:
                # The library's own tests have files that are wrong on purpose.
                assert "test" in folder, name
