"""A shell in a private tmux server, which is typed into and read as a person would."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from .environment import TIMEOUT_S, clean_env, require
from .processes import until


class Terminal:
    def __init__(self, folder, width=120, height=40):
        require(shutil.which("tmux"), "tmux")
        self.folder = folder
        self.size = ("-x", width, "-y", height)

    def __enter__(self):
        shell = ["env", "PS1=ready> ", "HISTFILE=", "bash", "--norc", "--noprofile", "--noediting"]
        self.tmux("new-session", "-d", *self.size, *shell)
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", check=False)

    def tmux(self, *arguments, check=True):
        env = clean_env(LC_ALL="C.UTF-8", TMPDIR=str(self.folder))
        # By a relative path, since a socket's whole path may be too long.
        command = ["tmux", "-u", "-S", "tmux.socket", "-f", "/dev/null", *map(str, arguments)]
        return subprocess.run(
            command,
            env={k: v for k, v in env.items() if k not in ("NO_COLOR", "LINES", "COLUMNS")},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            timeout=TIMEOUT_S,
            check=check,
        ).stdout

    def query(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def enter(self, line):
        self.type(line + "\r")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)
        # tmux may take its time to tell the program.
        until(lambda: self.stty("size").split(), lambda size: size == [str(height), str(width)])

    def wait_until(self, holds):
        return until(self.screen, holds, poll_s=0.1)

    def wait_for(self, *patterns):
        return self.wait_until(lambda screen: all(re.search(p, screen, re.M) for p in patterns))

    def wait_for_prompt(self):
        """Returns all that the shell's own screen has had, with wrapped lines joined."""
        self.wait_until(lambda screen: screen.rstrip().endswith("ready>"))
        return self.screen("-J", "-S", "-")

    def run(self, *words, suffix=""):
        self.wait_for_prompt()
        self.modes = self.read_modes()
        self.enter(f"{shlex.join(map(str, words))} {suffix}")

    @property
    def job_pid(self):
        shell = self.query("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def stty(self, option):
        return subprocess.check_output(["stty", "-F", self.query("#{pane_tty}"), option], text=True)

    def read_modes(self):
        flags = self.query("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{pane_title}")
        return self.stty("--save"), flags

    def finish(self, status=0):
        """Waits for the shell, and checks that the terminal is as it was before run()."""
        text = self.wait_for_prompt()
        assert self.read_modes() == self.modes
        self.enter("echo status=$?.")
        assert f"status={status}." in self.wait_for(r"status=\d+\."), text
        return text
