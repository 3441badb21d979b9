"""filtered_calls.py NUMBER...: a seccomp filter kills it for any other system call.

It builds the filter itself, since there is no libseccomp for the tests' musl.
"""

import ctypes
import os
import select
import struct
import sys
import threading

from protocol import tell

LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, KILL = 0x7FFF0000, 0x80000000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, MODE_FILTER = 22, 38, 2


def tiny():
    pass


def allow_only(numbers):
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for number in numbers:
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, ALLOW)]
    steps += [(RETURN, 0, 0, KILL)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_long(0)
    assert prctl(PR_SET_NO_NEW_PRIVS, ctypes.c_long(1), zero, zero, zero) == 0
    assert prctl(PR_SET_SECCOMP, ctypes.c_long(MODE_FILTER), program, zero, zero) == 0


threading.Thread(target=threading.Event().wait, daemon=True).start()
allow_only(map(int, sys.argv[1:]))
tell()
while True:
    if select.select([0], [], [], 0)[0] and os.read(0, 3):
        for _ in range(1000):
            tiny()
        tell()
