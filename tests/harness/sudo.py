"""The real sudo, with rules that exist only in the test's own mount namespace."""

import pwd
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .environment import PITVIPER, require

USER = pwd.getpwnam("nobody")
RULES = "Defaults secure_path=/usr/bin:/bin, !fqdn, {}\nroot, {} ALL=(ALL) NOPASSWD: ALL\n"
AS_USER = ["setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]


@contextmanager
def users_home():
    """With a copy of pitviper, since the checkout may be private."""
    require(shutil.which("sudo"), "sudo")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(PITVIPER, folder)
        shutil.chown(folder, USER.pw_uid)
        folder.chmod(0o755)
        yield folder


def with_sudo_rules(home, defaults="use_pty"):
    """Goes before a command, which then runs in that folder. Root's home there is home/root."""
    (home / "sudoers").write_text(RULES.format(defaults, USER.pw_name))
    (home / "root").mkdir(mode=0o700, exist_ok=True)
    script = f"cd {home} && mount --bind sudoers /etc/sudoers && mount --bind root ~root"
    return ["unshare", "--mount", "sh", "-c", script + ' && exec "$@"', "sh"]
