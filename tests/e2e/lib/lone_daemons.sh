# shellcheck shell=bash
# For tests that start slurmctld and slurmd themselves, as a site's programs do. Sourced straight
# after the harness, it moves the test to a network of its own, where fixed ports are free.
#
#   lone_config [LINE...]  As write_config, with a key and SlurmctldPort=6817.
#   program NAME           Makes the script $CLUSTER/NAME of standard input. It may use the commands.
#   node_is NODE STATE     As sinfo shows it.
#   await_node NODE STATE
#   logged DAEMON TEXT     DAEMON is slurmctld or slurmd-NODE.
if [[ -z ${HARNESS_IN_NETWORK:-} ]]; then
  unshare --net true 2>/dev/null || skip 'this test needs a network namespace'
  cd / && rm -rf "$TOP"
  # shellcheck disable=SC2154
  HARNESS_IN_NETWORK=1 exec unshare --net bash "${harness_command[@]}"
fi
needs_root
ip link set lo up

lone_config() { write_config AuthType=auth/slurm SlurmctldPort=6817 "$@"; }

program() {
  { printf '#!/bin/bash\nPATH=%q\ncd %q\n' "$PATH" "$WORK" && cat; } >"$CLUSTER/$1"
  chmod +x "$CLUSTER/$1"
}

node_is() { [[ $(sinfo -ahN -n "$1" -o %T | sort -u) == "$2" ]]; }
await_node() { until_true node_is "$1" "$2"; }
logged() { grep -qF -- "$2" "$CLUSTER/log/$1.log"; }
