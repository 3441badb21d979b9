"""Logs its pid and parent's, and then each signal with its sender. SIGRTMAX ends it."""

import os
import signal
import sys

WATCHED = signal.valid_signals() - {signal.SIGCONT, signal.SIGTSTP}

signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)
if "setsid" in sys.argv:
    os.setsid()
with open(sys.argv[1], "w", buffering=1) as log:
    log.write(f"{os.getpid()} {os.getppid()}\n")
    if "tell-parent" in sys.argv:
        os.kill(os.getppid(), signal.SIGUSR2)
    while (info := signal.sigwaitinfo(WATCHED)).si_signo != signal.SIGRTMAX:
        log.write(f"{info.si_signo} {info.si_pid}\n")
    log.write("end\n")
