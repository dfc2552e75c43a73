"""The first process of a test host. It hides the shared folders, and lives until its input ends.

The kernel ends every process of a namespace with its first, so even a killed pytest leaves none.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

name, hidden, kept, etc = json.loads(sys.argv[1])
socket.sethostname(name)
handles = {folder: os.open(folder, os.O_RDONLY) for folder in kept}
for folder in hidden:
    subprocess.run(["mount", "-n", "--mkdir", "-t", "tmpfs", "tmpfs", folder], check=True)
for folder, handle in handles.items():
    bind = ["mount", "-n", "--mkdir", "--no-canonicalize", "--rbind", f"/proc/self/fd/{handle}"]
    subprocess.run([*bind, folder], pass_fds=[handle], check=True)
for file in Path(etc).iterdir():
    subprocess.run(["mount", "-n", "--bind", file, f"/etc/{file.name}"], check=True)

signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that orphans leave no zombies
print("ready", flush=True)
sys.stdin.read()
