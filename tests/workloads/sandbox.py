"""Installs seccomp filters through libseccomp, as container runtimes and systemd do."""

import ctypes
import errno
import mmap

KILL, ALLOW, REFUSE = 0x80000000, 0x7FFF0000, 0x00050000 | errno.EPERM
ACTIONS = {"kill": KILL, "trap": 0x00030000, "refuse": REFUSE, "ask": 0x7FF00000}
MASKED_EQUAL, ALL_THREADS = 7, 4

library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p


class Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operation", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def install(default, rules, all_threads=True):
    """A rule is an action and a call, and may go on with an argument's index and bits it has."""
    context = ctypes.c_void_p(library.seccomp_init(ctypes.c_uint32(default)))
    for other in (b"x86", b"x32"):
        assert not library.seccomp_arch_add(context, library.seccomp_arch_resolve_name(other))
    assert not library.seccomp_attr_set(context, ALL_THREADS, all_threads)
    for action, name, *condition in rules:
        number = library.seccomp_syscall_resolve_name(name.encode())
        test = Comparison(condition[0], MASKED_EQUAL, *condition[1:] * 2) if condition else None
        # A call that is newer than the library gets the default.
        assert number == -1 or not library.seccomp_rule_add_array(
            context, ctypes.c_uint32(action), number, bool(test), test and ctypes.byref(test)
        )
    assert not library.seccomp_load(context)


def forbid(how, name, *condition, **options):
    install(ALLOW, [(ACTIONS[how], name, *condition)], **options)


def allow_only(how, names):
    install(ACTIONS[how], [(ALLOW, name) for name in names.split()])


def deny_write_execute():
    """As systemd's MemoryDenyWriteExecute."""
    forbid("refuse", "mmap", 2, mmap.PROT_WRITE | mmap.PROT_EXEC)
    forbid("refuse", "mprotect", 2, mmap.PROT_EXEC)
