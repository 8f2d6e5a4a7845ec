#!/usr/bin/env bash
# One user who holds too many connections, or too much in them, is turned away. Others are served.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
write_config MessageTimeout=1
(ulimit -n 200 && start_daemons)

# hold ADDRESS COUNT LENGTH: opens connections that each announce a request and never send it.
hold() {
  rm -f held
  as user1 python3 - "$@" <<'END' &
import os, signal, socket, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
address, count, length = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
sockets = []
for _ in range(count):
    if address.startswith("/"):
        sockets.append(socket.socket(socket.AF_UNIX))
        sockets[-1].connect(address)
    else:
        sockets.append(socket.create_connection(address.split()))
    if length:
        try:
            sockets[-1].send(length.to_bytes(4, "big"))
        except BrokenPipeError:
            pass
with open("held", "w") as file:
    print(os.getpid(), file=file)
signal.pause()
END
  await_file held
}
let_go() { kill "$(cat held)" && wait; }
descriptors() { find "/proc/$(daemon_pid "$1")/fd" -mindepth 1 | wc -l; }

hold "$CLUSTER/sockets/controller.sock" 300 0
expect_output 'hello' as user2 srun echo hello
expect_error 'has reached the limit of 50 connections' as user1 sinfo
let_go
expect_match idle as user1 sinfo

hold "$CLUSTER/sockets/c1.sock" 300 0
expect_output 'hello' as user2 srun -w c1 echo hello
let_go

# Small requests still pass, so that the user can cancel what holds the rest.
hold "$CLUSTER/sockets/controller.sock" 20 $((16 << 20))
{ echo '#!/bin/sh' && head -c 1000000 /dev/zero | tr '\0' '#'; } >large
job=$(as user2 sbatch --parsable --hold large)
until_true grep 'limit of 256 MiB' "$CLUSTER/log/slurmctld.log"
as user1 scancel --me
let_go
expect_match "^$((job + 1))$" as user1 sbatch --parsable --hold large

# The daemons' port is open to those without the key, too.
hold "$(cat "$CLUSTER/drover-up/slurmctld.address")" 300 0
kill_daemon c1
start_daemons
(($(descriptors slurmctld) < 100)) || fail "connections without the key took the descriptors"
let_go
