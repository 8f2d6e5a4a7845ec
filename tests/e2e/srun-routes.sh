#!/usr/bin/env bash
# srun reaches a node on its own host through a Unix socket, and otherwise through its port, with TLS.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster
socket=$CLUSTER/sockets/c1.srun

# step_on NODE: says which kind of connection srun has while the step runs, and what its task is told.
step_on() {
  rm -f began go
  srun -w "$1" sh -c 'echo "$SLURM_LAUNCH_NODE_IPADDR $SLURM_SRUN_COMM_HOST" >began
    until [ -e go ]; do sleep 0.05; done' &
  await_file began
  if ss -Htnp | grep -q "pid=$!,"; then echo -n 'port '; else echo -n 'socket '; fi
  if grep -q libssl "/proc/$!/maps"; then echo -n 'tls '; fi
  cat began
  touch go
  wait $!
}

# A supervisor that was forked before any step loads TLS for its first visitor.
job=$(submit -w c2 --wrap 'echo >running; sleep 600')
await_file running
expect_match "$job.batch" sstat -nP -j "$job.batch" -o JobID
scancel "$job"

expect_output 'socket 127.0.0.1 127.0.0.1' step_on c1
if unshare --net true 2>/dev/null; then
  expect_output 127.0.0.1 unshare --net srun -w c1 printenv SLURM_LAUNCH_NODE_IPADDR
fi

# Without the socket, with a dead one, and with one whose listener knows of no step.
mv "$socket" kept
expect_output 'port tls 127.0.0.1 127.0.0.1' step_on c1
head -c 12000000 /dev/urandom >blob
expect_output "$(md5sum <blob)" bash -c 'srun -w c1,c2 -N2 md5sum <blob | uniq'
expect_output "$(md5sum <blob)" bash -c 'srun -w c1 cat blob | md5sum'
listen='import socket, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
if sys.argv[2] == "once":
    listener.listen()
    open("listening", "w").write("yes")
    listener.accept()'
python3 -c "$listen" "$socket" never
expect_output 'port tls 127.0.0.1 127.0.0.1' step_on c1
rm "$socket"
python3 -c "$listen" "$socket" once &
await_file listening
expect_output 'port tls 127.0.0.1 127.0.0.1' step_on c1
wait $!

# An agent replaces a dead socket, and removes its own when it stops.
kill_daemon c1
start_daemons
expect_output 'socket 127.0.0.1 127.0.0.1' step_on c1
kill_daemon c1 TERM
[[ ! -e $socket ]] || fail 'the agent left its socket'
