#!/usr/bin/env bash
# Installs the programs that the tests in this folder need.
set -euo pipefail

if [ "$(id -u)" != 0 ]; then
    echo "error: the cluster tests make network and mount namespaces, so run them as root" >&2
    exit 1
fi

PATH=$PATH:/usr/sbin:/sbin
if ! hash ip mount nsenter unshare mungekey munged sbatch slurmctld slurmd 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        iproute2 mount util-linux munge slurm-wlm >/dev/null
fi
