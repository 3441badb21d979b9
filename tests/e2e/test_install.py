"""The .deb, make install and the static file, each used outside the checkout.

All mounts are in namespaces of the tests' own, so the machine's files stay as they are.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness.agent import Agent
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, PITVIPER, ROOT, require
from harness.installed import HIDE_CHECKOUT, do_the_main_job, in_namespace, run
from harness.native import build, own_names
from harness.processes import record_command, record_one_round, workload
from harness.pushing import DIRECT
from harness.pyroscope import Pyroscope
from harness.root_folder import copy_with_libraries
from harness.tmux import Terminal
from harness.upstreams import make_certificate

pytestmark = pytest.mark.untimed

STATIC = ROOT / "build" / "pitviper-static"
MAN_PAGE = ROOT / "build" / "package" / "pitviper.1"
COMPLETION = ROOT / "build" / "package" / "pitviper.bash"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
WHO_AM_I = "import json, os; print(json.dumps([os.getuid(), os.getgroups(), os.environ['HOME']]))"


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def installed_files(prefix, module_dir, man_suffix=""):
    under_prefix = [
        "bin/pitviper",
        f"share/man/man1/pitviper.1{man_suffix}",
        "share/bash-completion/completions/pitviper",
        "lib/systemd/system/pitviper.service",
        "share/doc/pitviper/README.md",
        "share/doc/pitviper/CHANGELOG.md",
        *(f"share/doc/pitviper/docs/{name}" for name in files_under(ROOT / "docs")),
    ]
    module = {
        f"{module_dir}/pitviper/{name}" for name in ("__init__.py", "__main__.py", "py.typed")
    }
    return {f"{prefix}/{path}" for path in under_prefix} | module


def test_make_install_and_uninstall(tmp_path, bpf):
    stage = tmp_path / "a stage"
    make = ["make", "-C", ROOT, f"DESTDIR={stage}", "PREFIX=/opt/tools", "MODULE_DIR=/opt/python"]
    prefix = stage / "opt/tools"
    run(*make, "install")
    unit = (prefix / "lib/systemd/system/pitviper.service").read_text()

    assert files_under(stage) == installed_files("opt/tools", "opt/python")
    assert "\nExecStart=/opt/tools/bin/pitviper agent" in unit
    do_the_main_job(in_namespace(HIDE_CHECKOUT, then=[prefix / "bin/pitviper"]), tmp_path)

    run(DEBIAN.path, "-m", "compileall", stage / "opt/python")
    (prefix / "bin/neighbour").touch()
    run(*make, "uninstall")

    assert files_under(stage) == {"opt/tools/bin/neighbour"}
    assert list(stage.rglob("pitviper*")) == []


@pytest.fixture
def deb():
    path = ROOT / "build" / f"pitviper_{run_pitviper('--version').stdout.split()[1]}_amd64.deb"
    require(path.exists(), "the package; run make deb")
    return path


class Machine:
    """This one, but what changes in it goes to a folder. Calls to systemd only write a log."""

    def __init__(self, folder):
        self.folder = folder
        mounts = [HIDE_CHECKOUT, "mount -n -t tmpfs none /run", "mkdir -p /run/systemd/system"]
        for path in ("/usr", "/etc", "/var/lib/dpkg"):
            upper, work = (folder / kind / path[1:] for kind in ("changes", "work"))
            upper.mkdir(parents=True)
            work.mkdir(parents=True)
            options = f"lowerdir={path},upperdir={upper},workdir={work}"
            mounts.append(f"mount -n -t overlay -o {options} none {path}")
        self.inside = in_namespace(*mounts, "mount -n -t tmpfs none /usr/local")
        for name in ("systemctl", "deb-systemd-invoke"):
            log = f'#!/bin/sh\necho "{name} $*" >> {folder}/systemctl.log\n'
            (folder / name).write_text(log)
            (folder / name).chmod(0o755)

    def run(self, *command, **options):
        return run(*self.inside, *command, cwd=self.folder, **options)

    def dpkg(self, *arguments):
        """Returns what it asked of systemd."""
        log = self.folder / "systemctl.log"
        log.write_text("")
        path = {"PATH": f"{self.folder}:/usr/bin:/usr/sbin:/bin:/sbin"}
        result = self.run("dpkg", "--log=/dev/null", "--no-triggers", *arguments, env=path)
        assert result.stderr == ""
        return log.read_text().splitlines()


def test_the_deb_from_install_to_purge(deb, tmp_path, bpf):
    machine, package = Machine(tmp_path), shutil.copy(deb, tmp_path)
    database = Path("/var/lib/dpkg/status").read_bytes()
    # Isolated, so that it writes __pycache__ as root's Python would.
    find_module = [DEBIAN.path, "-I", "-c", "import pitviper; print(pitviper.__file__)"]
    systemctl = ["/bin/systemctl", "--root=/"]
    load_completion = f". {BASH_COMPLETION}; _completion_loader pitviper; complete -p pitviper"

    assert machine.dpkg("--install", package) == ["systemctl daemon-reload"]
    assert machine.run(*systemctl, "is-enabled", "pitviper", status=1).stdout == "disabled\n"
    assert machine.run("dpkg", "--verify", "pitviper").stdout == ""
    assert machine.run(*find_module).stdout.startswith("/usr/lib/python3/dist-packages/pitviper/")
    assert machine.run(DEBIAN.path, "-Im", "pitviper", "--version").stdout.startswith("pitviper ")
    assert "pitviper record" in machine.run("man", "pitviper").stdout
    assert "-F _pitviper " in machine.run("bash", "-c", load_completion).stdout
    do_the_main_job([*machine.inside, "/usr/bin/pitviper"], tmp_path)

    machine.run(*systemctl, "enable", "pitviper")
    assert machine.dpkg("--install", package) == [
        *["systemctl daemon-reload"] * 2,
        "deb-systemd-invoke try-restart pitviper.service",
    ]
    machine.run(*find_module)
    assert machine.dpkg("--purge", "pitviper")[0] == "deb-systemd-invoke stop pitviper.service"
    assert "No module named 'pitviper'" in machine.run(*find_module, status=1).stderr
    assert [
        p for top in ("usr", "etc") for p in (tmp_path / "changes" / top).rglob("pitviper*")
    ] == []
    assert Path("/var/lib/dpkg/status").read_bytes() == database


def test_the_deb_has_its_files_and_depends_on_its_libraries(deb, tmp_path):
    run("dpkg-deb", "--extract", deb, tmp_path)
    listing = [line.split() for line in run("dpkg-deb", "--contents", deb).stdout.splitlines()]
    dynamic = run("readelf", "--dynamic", tmp_path / "usr/bin/pitviper").stdout
    needed = [f"*/x86_64-linux-gnu/{name}" for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)]
    owners = re.findall(r"^[^:]+", run("dpkg-query", "--search", *needed).stdout, re.M)
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    unit = (tmp_path / "usr/lib/systemd/system/pitviper.service").read_text()

    assert files_under(tmp_path) == installed_files(
        "usr", "usr/lib/python3/dist-packages", ".gz"
    ) | {f"usr/share/doc/pitviper/{name}" for name in ("copyright", "changelog.gz")}
    assert "libiberty" in (tmp_path / "usr/share/doc/pitviper/copyright").read_text()
    assert {owner for _, owner, *_ in listing} == {"root/root"}
    assert {mode for mode, *_ in listing} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--"}
    assert {entry.split()[0] for entry in depends.split(",")} == {*owners, "python3:any"}
    assert "\nExecStart=/usr/bin/pitviper agent" in unit


@pytest.fixture
def static():
    require(STATIC.exists(), "the static build; run make static")
    return STATIC


def bare_root(root, with_python=False):
    """Returns the command for a static pitviper that is alone there, but for /proc and /sys."""
    mounted = ["/proc", "/sys"]
    if with_python:
        copy_with_libraries(DEBIAN.path, root)
        mounted.append(f"/usr/lib/python{DEBIAN.version}")
        (root / "tmp").mkdir()
    for path in mounted:
        (root / path[1:]).mkdir(parents=True)
    shutil.copy(STATIC, root / "pitviper")
    mounts = [f"mount -n --bind {path} {root}{path}" for path in mounted]
    return in_namespace(*mounts, then=["chroot", root, "/pitviper"])


def test_the_static_file_does_the_main_job_beside_python_alone(static, tmp_path, bpf):
    program = bare_root(tmp_path, with_python=True)

    assert not list(tmp_path.rglob("libbpf*"))
    do_the_main_job(program, tmp_path)
    assert Capture(tmp_path / "traced.pvp").function("step")["calls"] == 700


def test_the_static_file_reads_native_frames_from_an_empty_root(static, tmp_path, bpf):
    root, library = tmp_path / "root", tmp_path / "native_chain.so"
    program = bare_root(root)
    build("native_chain.c", library, f"-I{DEBIAN.include_dir}", "-g", "-gz")
    with workload(DEBIAN, "native_caller", tmp_path, 0.1) as target:
        record_one_round(Path("/"), target, "--native", program=program)
        dumped = run(*program, "dump", "-p", target.pid).stdout
        examined = run(*program, "doctor", "-p", target.pid).stdout
    (parked,) = Capture(root / f"{target.pid}.pvp").stacks("--thread", "parked")

    assert own_names(parked) == ("<lambda>", "outer", "middle", "sleeper")
    assert re.search(r"native_chain\.c:middle:\d+", ";".join(parked.frames))
    assert "native_caller.py:sleeper" in dumped
    assert "MISSING" not in examined


def test_the_static_agent_keeps_captures_and_a_history(static, tmp_path, bpf):
    with (
        workload(DEBIAN, "simple") as target,
        Agent("-p", target.pid, "-F", 199, "--dir", tmp_path / "kept", program=[static]) as agent,
    ):
        target.go()
        run(static, "capture", "--socket", agent.socket_path, "-o", tmp_path / "asked.pvp")
        agent.stop()

    for path in ("asked.pvp", "kept"):
        assert any(stack.has("compute") for stack in Capture(tmp_path / path).stacks())


@pytest.mark.parametrize(
    "host_certificates", ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]
)
def test_the_static_agent_pushes_by_name_over_tls_and_listens(
    static, tmp_path, bpf, host_certificates
):
    """Its host names a source of names that would need a module, and has one file of CAs."""
    pem = make_certificate(tmp_path / "server.pem", "DNS:pyroscope.test")
    inside = in_namespace(
        "mount -n -t tmpfs -o mode=755 none /etc",
        "echo 'hosts: systemd files' > /etc/nsswitch.conf",
        "echo '127.0.0.1 pyroscope.test' > /etc/hosts",
        f"install -D -m 644 {pem} {host_certificates}",
    )
    with Pyroscope(pem) as server, workload(DEBIAN, "simple") as target:
        url = server.start().url.replace("127.0.0.1", "pyroscope.test")
        options = ["-p", target.pid, "--push", url, "--listen", "127.0.0.1:0"]
        with Agent(*options, program=[*inside, static], env=DIRECT) as agent:
            target.go()
            assert "pitviper_" in agent.get("/metrics").text
            (network_pid,) = (
                Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text().split()
            )
            assert ".so" not in Path(f"/proc/{network_pid}/maps").read_text()
            agent.stop()

    assert server.accepted


@pytest.mark.parametrize(
    ("uid", "groups", "home"),
    [
        (41001, [41001, 41101, 41102], "/home/local"),
        (41002, [41002, 41102], "/home/remote"),
        (41003, [], "/unchanged"),
    ],
    ids=["in the files", "from an NSS module", "unknown"],
)
def test_both_builds_become_the_same_user_under_sudo(static, tmp_path, bpf, uid, groups, home):
    require(list(Path("/usr/lib").glob("*/libnss_systemd.so.2")), "libnss-systemd")
    user = {"userName": "remote", "uid": 41002, "gid": 41002, "homeDirectory": "/home/remote"}
    files = {
        "passwd": "local:x:41001:41001::/home/local:/bin/sh\n",
        "group": "local:x:41001:local\nours:x:41101:first,local\ntheirs:x:41109:locals\n",
        "nsswitch.conf": "passwd: files systemd\ngroup: files systemd\n",
        "userdb/remote.user": json.dumps(user),
        "userdb/41002.user": json.dumps(user),
        "userdb/team.group": json.dumps({"groupName": "team", "gid": 41102}),
        "userdb/remote:team.membership": "{}",
        "userdb/local:team.membership": "{}",
    }
    (tmp_path / "userdb").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    inside = in_namespace(
        *(f"mount -n --bind {tmp_path}/{name} /etc/{name}" for name in files if "/" not in name),
        "mount -n -t tmpfs none /run",
        f"cp -r {tmp_path}/userdb /run",
    )
    sudo = {"SUDO_UID": str(uid), "SUDO_GID": str(uid), "HOME": "/unchanged"}

    for program in (PITVIPER, static):
        _, result = record_command(
            tmp_path, [DEBIAN.path, "-c", WHO_AM_I], program=[*inside, program], env=sudo, cwd="/"
        )
        assert json.loads(result.stdout) == [uid, groups, home]


@pytest.mark.parametrize(("charmap", "shown"), [("UTF-8", "café"), ("ISO-8859-1", r"caf\\u00e9")])
def test_the_static_top_draws_without_the_hosts_converters(static, tmp_path, bpf, charmap, shown):
    require(Path("/usr/share/i18n/locales/C").exists(), "the locales package")
    locale = ["LC_ALL=C.UTF-8"]
    if charmap != "UTF-8":
        run("localedef", "-i", "C", "-f", charmap, tmp_path / "legacy")
        locale = [f"LOCPATH={tmp_path}", "LC_ALL=legacy"]
    script = "import time\ndef caf\u00e9(): time.sleep(100)\nwhile True: caf\u00e9()"
    (tmp_path / "job.py").write_text(script, encoding="utf-8")
    with Terminal(tmp_path) as terminal:
        terminal.run("env", *locale, static, "top", "--", DEBIAN.path, "job.py")
        terminal.wait_for(f"job.py:{shown}")

        assert ".so" not in Path(f"/proc/{terminal.job_pid}/maps").read_text()
        terminal.press("C-c")
        terminal.wait_for_prompt()


def commands():
    listed = run_pitviper("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def squeezed(text):
    return " ".join(text.split())


def render_man_page(width):
    require(shutil.which("man"), "man")
    env = {"MANWIDTH": str(width), "LC_ALL": "C.UTF-8"}
    return run("man", "--warnings=w", "--local-file", MAN_PAGE, env=env)


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_man_page_renders_without_warnings(width):
    result = render_man_page(width)

    assert result.stderr == ""
    assert run_pitviper("--version").stdout.strip() in result.stdout
    assert "@" not in result.stdout


def test_the_man_page_has_every_line_of_every_help():
    sections = dict(re.findall(r"^([A-Z]+)\n((?: .*\n|\n)+)", render_man_page(500).stdout, re.M))

    for command in commands():
        text = run_pitviper(command, "--help").stdout
        words = squeezed(re.sub("Usage:|Options:", "", text).replace("Examples:", "Examples"))
        assert squeezed(sections[command.upper()]) == words


def complete(*words):
    """What the function offers for the last word. compopt works only under readline."""
    script = (
        f'. {shlex.quote(str(COMPLETION))}; compopt() {{ echo ":$2"; }}; COMP_WORDS=("$@"); '
        'COMP_CWORD=$(($# - 1)); _pitviper pitviper "${!#}"; echo "${COMPREPLY[@]}"'
    )
    result = run("bash", "-u", "-c", script, "bash", "pitviper", *words)
    assert result.stderr == ""
    return set(result.stdout.split())


def test_the_completion_passes_shellcheck():
    require(shutil.which("shellcheck"), "shellcheck")
    run("shellcheck", COMPLETION)


def test_the_completion_offers_each_commands_options():
    assert complete("") == {*commands(), "help", "--help", "--version"}
    for command in commands():
        text = run_pitviper(command, "--help").stdout
        options = re.findall(r"^  (?:-\w,|   ) (--\S+)", text, re.M)
        launches = ["--"] * ("-- COMMAND" in text)
        assert complete(command, "-") == {*options, "--help", *launches}


def test_the_completion_offers_the_words_that_an_option_takes():
    """An option's reader names them all when it refuses an empty value."""
    checked = set()
    for command in ("trace", "agent", "report", "export", "diff"):
        text = run_pitviper(command, "--help").stdout
        for option in re.findall(r"^  (?:-\w,|   ) (--\S+) (?!PID)\S", text, re.M):
            offered = {word for word in complete(command, option, "") if word[0] != ":"}
            if offered:
                refusal = run_pitviper(command, f"{option}=", status=2).stderr
                named = re.search(r"takes (?:one of )?(.*), not", refusal)[1]
                named = re.sub(r"with --by thread|\bor\b|a label", "", named)
                assert offered == set(re.findall(r"\w+", named)), option
                checked.add(option)

    assert checked == {
        "--via",
        "--clock",
        "--state",
        "--sort",
        "--by",
        "--format",
        "--per",
        "--push-format",
        "--memory",
    }


def test_the_completion_offers_process_ids(bpf):
    script = (
        f". {shlex.quote(str(COMPLETION))}; COMP_WORDS=(pitviper top -p 77,1); COMP_CWORD=3; "
        '_pitviper pitviper 77,1; echo "${COMPREPLY[@]}"'
    )

    assert run("unshare", "-fp", "--mount-proc", "bash", "-c", script).stdout == "77,1\n"


TYPED_AND_COMPLETED = [
    ("pitviper rep", "pitviper report "),
    ("pitviper help doc", "pitviper help doctor "),
    ("pitviper record --nat", "pitviper record --native "),
    ("pitviper export -f spe", "pitviper export -f speedscope "),
    ("pitviper report --state=gi", "pitviper report --state=gil_wait "),
    ("pitviper report --json my", r"pitviper report --json my\ app.pvp "),
    ("pitviper diff a.pvp kep", "pitviper diff a.pvp kept/"),
    ("pitviper record --output=my", r"pitviper record --output=my\ app.pvp "),
    ("pitviper agent --dir kep", "pitviper agent --dir kept/"),
    ("pitviper agent --dir my", "pitviper agent --dir my"),
    ("pitviper record -d my", "pitviper record -d my"),
    ("pitviper record -- only-he", "pitviper record -- only-here "),
    ("pitviper record -- only-here my", r"pitviper record -- only-here my\ app.pvp "),
    ("pitviper record -- only-here --nat", "pitviper record -- only-here --nat"),
]


@pytest.mark.parametrize("has_package", [False, True], ids=["bash alone", "bash-completion"])
def test_pressing_tab_in_bash(tmp_path, has_package):
    require(BASH_COMPLETION.exists(), "bash-completion")
    (tmp_path / "kept").mkdir()
    (tmp_path / "my app.pvp").touch()
    (tmp_path / "kept" / "only-here").touch(0o755)
    cases = [*TYPED_AND_COMPLETED, *[("sudo pitviper tra", "sudo pitviper trace ")] * has_package]
    files = [BASH_COMPLETION] * has_package + [COMPLETION]
    setup = "".join(f". {shlex.quote(str(path))}\n" for path in files)
    # Each line is completed, and then made the text of an echo.
    keys = "".join(f"{typed}\t'\x01echo '\n" for typed, _ in cases)
    env = {"PATH": f"{tmp_path}/kept:{os.environ['PATH']}", "INPUTRC": "/dev/null", "HISTFILE": ""}
    shell = ["setsid", "--wait", "bash", "--norc", "-i"]

    result = run(*shell, input=setup + keys, env=env, cwd=tmp_path)

    assert result.stdout.splitlines() == [completed for _, completed in cases]
