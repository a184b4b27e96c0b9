#!/usr/bin/env bash
# Runs a command beside a one-node SLURM, in a network namespace that has only a loopback. Needs root.
set -euo pipefail

if [ -z "${TEST_CLUSTER:-}" ]; then
    [ "$(id -u)" = 0 ] || { echo "the test cluster needs root, for SLURM's daemons and their namespace" >&2; exit 2; }
    if ! type slurmctld slurmd sbatch munged ip >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            slurmctld slurmd slurm-client munge iproute2
    fi
    TEST_CLUSTER=$(mktemp -d) exec unshare --net bash "$0" "$@"
fi

root=$TEST_CLUSTER
unset "${!SLURM_@}" "${!SBATCH_@}" "${!SQUEUE_@}" "${!SCANCEL_@}"
export SLURM_CONF=$root/slurm.conf GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1
started=()

within() { # seconds, then a command to repeat until it succeeds
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}
node_is_idle() { [ "$(sinfo --noheader --partition=low --format=%T 2>/dev/null)" = idle ]; }
queue_is_empty() { [ -z "$(squeue --noheader 2>/dev/null)" ]; }
has_ended() { ! kill -0 "$1" 2>/dev/null; }
stop() {
    kill "$1" 2>/dev/null || return 0
    within 30 has_ended "$1" || kill -KILL "$1"
}

finish() {
    local status=$?
    trap '' INT TERM HUP
    set +e
    [ -z "${command:-}" ] || stop "$command"
    scancel --user=root 2>/dev/null && within 90 queue_is_empty
    for daemon in "${started[@]}"; do stop "$daemon"; done
    [ "$status" = 0 ] || tail -n 30 "$root"/*.log >&2
    rm -rf "$root"
    exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM HUP

start() { # in a session of its own, so that Ctrl-C leaves it there to cancel the jobs
    setsid "$@" >"$root/$1.log" 2>&1 &
    started=("$!" "${started[@]}")
}

ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, SLURM's getaddrinfo finds no IPv4
chmod 755 "$root"
mkdir "$root/state" "$root/spool"
sed "s|@ROOT@|$root|; s|@HOST@|$(hostname -s)|" "$(dirname "$0")/slurm.conf" >"$SLURM_CONF"
mungekey --create --keyfile="$root/munge.key"
start munged --foreground --key-file="$root/munge.key" --socket="$root/munge.sock" \
    --pid-file="$root/munged.pid" --seed-file="$root/munged.seed"
within 60 test -S "$root/munge.sock"
start slurmctld -D
start slurmd -D -N localhost
within 120 node_is_idle

"$@" &
command=$!
wait "$command"
