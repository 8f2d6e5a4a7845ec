#!/usr/bin/env bash
# srun's streams lose and repeat nothing when their connections are cut, on either route to a node.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster
write_far_config

# shut_down PID FD...: those sockets of that process, through pidfd_open and pidfd_getfd.
shut_down() {
  perl -e 'my $process = syscall(434, 0 + shift, 0);
    for (@ARGV) {
      my $copy = syscall(438, $process, 0 + $_, 0);
      open(my $socket, "+<&=", $copy) or exit 2;
      shutdown($socket, 2);
    }' "$@"
}
sleep infinity &
shut_down $! 2 || skip "this test needs to take another process's descriptors"
kill $!

over_tcp() { ss -Htnp state established; }
over_unix() {
  local peer
  for peer in $(ss -Hxn state established src "$CLUSTER/sockets/*.srun" | awk '{ print $7 }'); do
    ss -Hxnp state established | awk -v inode="$peer" '$5 == inode'
  done
}
# cut_streams LISTER PID
cut_streams() {
  local descriptors
  descriptors=$("$1" | grep -oP "pid=$2,fd=\K[0-9]+") || return
  # shellcheck disable=SC2086
  shut_down "$2" $descriptors
}
has_grown() { (($(stat -c %s echoed) > $1)); }

# echo_through_cuts CONFIG LISTER
echo_through_cuts() {
  local srun task
  rm -f enough echoed
  (
    count=0
    until [[ -e enough ]]; do seq $((count + 1)) $((count += 20000)); done
    echo $count >count
  ) | SLURM_CONF=$1 srun -N2 -l cat >echoed &
  srun=$!
  await_file echoed
  until_true cut_streams "$2" $srun
  for _ in 1 2; do
    # More than can have been on its way, so the streams have resumed.
    until_true has_grown $(($(stat -c %s echoed) + 6000000))
    until_true cut_streams "$2" $srun
  done

  # With the agent away there is nobody to dial, so the supervisor waits longer than it would.
  kill_daemon c1
  until_true cut_streams "$2" $srun
  sleep 3
  start_daemons
  touch enough
  wait $srun
  for task in 0 1; do sed -n "s/^$task: //p" echoed | cmp - <(seq "$(<count)"); done
}
echo_through_cuts "$FAR_CONF" over_tcp
echo_through_cuts "$SLURM_CONF" over_unix
