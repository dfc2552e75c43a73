"""Test hosts on a bridge. Each has its own network, folders, host name and process ids.

The namespaces have no names and no route out, so they change nothing on the machine itself.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from support import ROOT, wait_until

HERE = Path(__file__).parent
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
NAMES = ["desk", "scheduler", "one", "two", "node"]
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(NAMES, 1)}
_NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid"]
_ETC = {
    "hosts": "127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in ADDRESSES.items()),
    # No name is looked up in the DNS.
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
# Nothing listens on this port, so a refusal is an answer from the other host.
_KNOCK = """import errno, socket, sys
with socket.socket() as knock:
    knock.settimeout(1)
    print(knock.connect_ex((sys.argv[1], 1)) == errno.ECONNREFUSED)
"""


def require(*programs):
    if os.geteuid() != 0:
        pytest.skip("only root can make network and mount namespaces")
    if missing := [name for name in programs if not shutil.which(name, path=PATH)]:
        pytest.skip(f"{', '.join(missing)} cannot be found; run tests/cluster/install.sh")


def _installation():
    """What every host sees. The suites are among it because the package links to them."""
    sources = [Path(find_spec(name).origin).parent for name in ("grovebench", "grovebench_plugins")]
    return [sys.base_prefix, sys.prefix, *sources, (sources[0] / "suites").resolve()]


class Host:
    """Its folder has the same path inside as for the test, and does not exist on other hosts."""

    def __init__(self, name, folder):
        self.name, self.folder, self.address = name, folder, ADDRESSES.get(name)
        self.tmp, self.notes, etc = folder / "tmp", folder / "notes", folder / "etc"
        for made in (self.tmp, self.notes, etc):
            made.mkdir(parents=True)
        for file, text in _ETC.items():
            (etc / file).write_text(text)
        shutil.copytree(HERE / "guard", folder / "guard")
        self._strays = folder / "strays"
        self._strays.touch()
        self.environment = {
            "PATH": PATH,
            "LANG": "C.UTF-8",
            "HOME": str(folder),
            "TMPDIR": str(self.tmp),
            "PYTHONPATH": ":".join(
                filter(None, [str(folder / "guard"), os.environ.get("PYTHONPATH")])
            ),
            "TEST_NOTES": str(self.notes),
            "TEST_ADDRESSES": " ".join(["127.0.0.1", *ADDRESSES.values()]),
            "TEST_STRAYS": str(self._strays),
        }
        self._started = []
        hidden = ["/tmp", "/var/tmp", "/dev/shm", "/run", ROOT, folder.parent]
        plan = json.dumps([name, hidden, [*_installation(), folder], etc], default=str)
        unshare = ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
        self._unshare = subprocess.Popen(
            [*unshare, sys.executable, "-I", "-S", HERE / "boot.py", plan],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (said := self._unshare.stdout.readline()) != "ready\n":
            pytest.fail(f"the host {name} did not start: {said}{self._unshare.communicate()[0]}")
        [self.first_process] = psutil.Process(self._unshare.pid).children()

    def _inside(self, words):
        enter = ["nsenter", f"--target={self.first_process.pid}", *_NAMESPACES]
        return [*enter, "env", f"--chdir={self.folder}", *map(str, words)]

    def call(self, *words):
        """Runs a command to its end, and returns what it printed."""
        ended = subprocess.run(
            self._inside(words), env=self.environment, capture_output=True, text=True, timeout=120
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.strip()

    def start(self, log, *words):
        with (self.folder / f"{log}.log").open("w") as file:
            process = subprocess.Popen(
                self._inside(words),
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self._started.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def sees(self, path):
        return self.call("sh", "-c", 'test -e "$0"; echo $?', path) == "0"

    def reaches(self, other):
        return self.call(sys.executable, "-I", "-S", "-c", _KNOCK, other.address) == "True"

    def runs(self, pid):
        """The process id is the one that this host knows."""
        return Path(f"/proc/{self.first_process.pid}/root/proc/{pid}").exists()

    def install_plugin(self):
        shutil.copytree(HERE / "plugin", self.folder / "plugin")
        return self.folder / "plugin" / "diary.py"

    def noted(self, event):
        """What the plugin's jobs wrote down here, oldest first."""
        notes = [json.loads(file.read_text()) for file in self.notes.glob(f"*.{event}")]
        return sorted(notes, key=lambda note: note["time"])

    def hold(self, job="any"):
        """The next such job to start here stays in `fit` until it is released."""
        (self.notes / f"hold-{job}").touch()

    def wait_until_held(self, count=1):
        wait_until(lambda: len(self.noted("held")) >= count, 120)
        return self.noted("held")[count - 1]

    def release(self):
        (self.notes / "holding").unlink()

    def close(self):
        if self.first_process.is_running():
            self.first_process.kill()
        for process in [*self._started, self._unshare]:
            process.communicate(timeout=60)
        for log in sorted(self.folder.glob("*.log")):  # pytest shows this if the test failed
            print(f"--- {self.name}: {log.name}", *log.read_text().splitlines()[-40:], sep="\n")
        assert not self._strays.read_text()


class Network(ExitStack):
    def __init__(self, folder):
        require("ip", "mount", "nsenter", "unshare")
        super().__init__()
        self._folder = folder
        self._switch = None

    def _boot(self, name):
        host = Host(name, self._folder / name)
        self.callback(host.close)
        return host

    def add(self, name):
        if self._switch is None:
            self._switch = self._boot("switch")
            self._link("add name bridge up type bridge")
        host = self._boot(name)
        self._link(f"add name to-{name} type veth peer name eth0")
        # The switch cannot see the host's process ids, so the machine's `ip` names the target.
        enter = ["nsenter", f"--target={self._switch.first_process.pid}", "--net"]
        move = ["ip", "link", "set", "dev", "eth0", "netns", str(host.first_process.pid)]
        subprocess.run([*enter, *move], env={"PATH": PATH}, check=True)
        host.call("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            host.call("ip", "link", "set", "dev", device, "up")
        self.connect(host)
        return host

    def connect(self, host):
        self._link(f"set dev to-{host.name} master bridge up")

    def cut(self, host):
        """Packets vanish and neither end is told, as when a switch between them fails."""
        self._link(f"set dev to-{host.name} nomaster")

    def _link(self, words):
        self._switch.call("ip", "link", *words.split())
