"""Ends any Python process on a test host that tries an address other than a test host's."""

import os
import sys


def refuse_other_hosts(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.sendto") else None
    if isinstance(address, tuple) and address[0] not in os.environ["TEST_ADDRESSES"].split():
        with open(os.environ["TEST_STRAYS"], "a") as strays:  # noqa: PTH123
            print(f"{sys.argv} tried to reach {address}", file=strays)
        os._exit(1)


sys.addaudithook(refuse_other_hosts)
