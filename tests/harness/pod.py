"""Does a kubelet's part: runs the containers of a pod's manifest, under runc.

They share the PID namespace and no other. Of a manifest it takes the arguments, environment,
user, capabilities, root's mode, mounts and memory limit.
"""

import ctypes
import json
import os
import secrets
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from .environment import TIMEOUT_S, require
from .processes import Child, until

CLONE_NEWNET = 0x40000000
KERNEL_MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
]

# It holds the pod's namespaces, and is its first process.
PAUSE = {
    "name": "pause",
    "env": [],
    "securityContext": {
        "runAsUser": 65535,
        "runAsGroup": 65535,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    },
}


def bind(source, destination, read_only=True):
    options = ["bind", "ro" if read_only else "rw"]
    return {"destination": str(destination), "source": str(source), "options": options}


class Container(Child):
    """Its process is the runc in the foreground, which passes on streams, signals and status."""

    def __init__(self, bundle, container_id, **options):
        self.id = container_id
        self.runc = ["runc", "--root", bundle / "state"]
        self.pid_file = bundle / "pid"
        run = ["run", "--bundle", bundle, "--pid-file", self.pid_file, container_id]
        super().__init__([*self.runc, *run], **options)

    @property
    def host_pid(self):
        until(lambda: self.pid_file.exists() or self.process.poll() is not None, bool)
        return int(self.pid_file.read_text())

    def __exit__(self, *_):
        subprocess.run([*self.runc, "delete", "--force", self.id], timeout=TIMEOUT_S, check=False)
        super().__exit__()
        left = [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if self.id in folder]
        assert left == []


class Pod:
    def __init__(self, manifest, folder, namespace, secret_files):
        require(shutil.which("runc"), "Debian's runc")
        self.spec, self.folder, self.first = manifest["spec"], folder, None
        self.network_path = ""
        self.fields = {
            "metadata.name": manifest["metadata"]["name"],
            "metadata.namespace": namespace,
        }
        for volume in self.spec["volumes"]:
            self.volume(volume["name"]).mkdir(parents=True)
            if "secret" not in volume:
                assert "emptyDir" in volume
                self.volume(volume["name"]).chmod(0o777)
                continue
            # As in a real one, each file is a symbolic link.
            (self.volume(volume["name"]) / "..data").mkdir()
            for name, text in secret_files.items():
                link = self.volume(volume["name"]) / name
                link.symlink_to(Path("..data") / name)
                link.write_text(text)
                link.chmod(volume["secret"]["defaultMode"])

    def volume(self, name):
        return self.folder / "volumes" / name

    def container(self, name):
        containers = [*self.spec["initContainers"], *self.spec["containers"], PAUSE]
        (container,) = (c for c in containers if c["name"] == name)
        return container

    def environment(self, name):
        return {
            v["name"]: v.get("value") or self.fields[v["valueFrom"]["fieldRef"]["fieldPath"]]
            for v in self.container(name)["env"]
        }

    @contextmanager
    def network(self):
        """Makes the network namespace of the next container, with only loopback in it.

        Gives a function that calls another one in there.
        """

        def make_namespace():
            assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
            subprocess.run(["busybox", "ip", "link", "set", "lo", "up"], check=True)
            return f"/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net"

        with ThreadPoolExecutor(1) as thread:
            self.network_path = thread.submit(make_namespace).result()
            yield lambda function, *arguments: thread.submit(function, *arguments).result()

    def describe_process(self, name, entrypoint, env):
        container = self.container(name)
        security = container["securityContext"]
        assert security["capabilities"]["drop"] == ["ALL"]
        added = [f"CAP_{word}" for word in security["capabilities"].get("add", [])]
        return {
            "args": [*map(str, entrypoint), *container.get("args", [])],
            "env": [f"{key}={value}" for key, value in {**self.environment(name), **env}.items()],
            "cwd": "/",
            "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"]},
            "capabilities": dict.fromkeys(["bounding", "permitted", "effective"], added),
            "noNewPrivileges": not security["allowPrivilegeEscalation"],
        }

    def describe_isolation(self, name, container_id):
        processes = {"type": "pid"}
        if self.first and self.spec.get("shareProcessNamespace"):
            processes["path"] = f"/proc/{self.first.host_pid}/ns/pid"
        own = [{"type": kind} for kind in ("mount", "ipc", "uts", "cgroup")]
        memory = self.container(name).get("resources", {}).get("limits", {}).get("memory")
        return {
            "namespaces": [processes, {"type": "network", "path": self.network_path}, *own],
            # Relative and one level deep, so that it stays under ours, and runc removes all of it.
            "cgroupsPath": f"cri-containerd-{container_id}.scope",
            "resources": {"memory": {"limit": int(memory[:-2]) << 20}} if memory else {},
        }

    def start(self, name, root, entrypoint, env=None, mounts=(), **options):
        """root and entrypoint stand for the image."""
        container, container_id = self.container(name), secrets.token_hex(32)
        volumes = [
            bind(self.volume(mount["name"]), mount["mountPath"], mount.get("readOnly"))
            for mount in container.get("volumeMounts", [])
        ]
        read_only = container["securityContext"]["readOnlyRootFilesystem"]
        config = {
            "ociVersion": "1.0.2",
            "hostname": self.fields["metadata.name"],
            "root": {"path": str(root), "readonly": read_only},
            "mounts": [*KERNEL_MOUNTS, *volumes, *mounts],
            "process": self.describe_process(name, entrypoint, env or {}),
            "linux": self.describe_isolation(name, container_id),
        }
        bundle = self.folder / container_id
        bundle.mkdir()
        (bundle / "config.json").write_text(json.dumps(config))
        started = Container(bundle, container_id, **options)
        self.first = self.first or started
        return started
