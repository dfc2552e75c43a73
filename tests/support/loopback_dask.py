"""Dask's command line, in a process that exits if it tries any host but this one."""

import os
import sys


def refuse_other_hosts(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.bind") else None
    if isinstance(address, tuple) and address[0] != "127.0.0.1":
        os.write(2, f"a Dask process tried to reach {address}\n".encode())
        os._exit(1)


sys.addaudithook(refuse_other_hosts)

if __name__ == "__main__":
    from distributed.cli import dask_scheduler, dask_worker

    {"scheduler": dask_scheduler, "worker": dask_worker}[sys.argv.pop(1)].main()
