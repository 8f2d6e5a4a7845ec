#!/usr/bin/env bash
# A node is cut off under load and comes back: first sooner than SlurmdTimeout, then later.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/faults/lib.sh
source "$HARNESS/../../faults/lib.sh"
ip link add to-n2 type veth peer name eth0 2>/dev/null || skip 'this test needs veth'
unshare --net sleep infinity &
far=$!
disown
until_true prints sleep cat "/proc/$far/comm"
launch() { if [[ $1 == n2 ]]; then nsenter --target "$far" --net "${@:2}"; else "${@:2}"; fi; }
ip link set eth0 netns "$far"
ip address add 10.77.0.1/24 dev to-n2
ip link set to-n2 up
launch n2 ip -batch - <<<$'link set lo up\naddress add 10.77.0.2/24 dev eth0\nlink set eth0 up'

configure() {
  ADDRESSES='10.77.0.[1-2]' prepare_cluster "$@"
  sed -i 's/ctl(127.0.0.1)/ctl(10.77.0.1)/' "$SLURM_CONF"
}
# Packets vanish, and neither end is told.
cut_off() { launch n2 ip address del 10.77.0.2/24 dev eth0; }
join_again() { launch n2 ip address add 10.77.0.2/24 dev eth0; }
# Of two jobs on n2, $ends then ends and $stays does not.
cut_off_under_load() {
  ends=$(job gated 5 -w n2)
  stays=$(job endless 0 -w n2)
  until_true has_begun "$ends"
  until_true has_begun "$stays"
  start_load
  await_progress 6
  cut_off
  touch "go-$ends"
}
configure SlurmdTimeout=300
# The nodes share a folder of sockets, which no cut would reach.
export STEP_CONF=$FAR_CONF
start_all

# What ends, is cancelled or is started meanwhile takes effect afterwards, and no job is the worse.
for ((round = 0; round < ${ROUNDS:-1}; round++)); do
  cut_off_under_load
  excuse cancel "$stays"
  scancel "$stays"
  job short 0 -w n2 >/dev/null
  until_true has_finished "$ends"
  sleep "$((1 + RANDOM % (round + 2)))"
  join_again
  stop_load
  await_empty
done
audit

# Its jobs are given up and run again. What it did in the meantime is not taken for their end.
configure SlurmdTimeout=3
scontrol reconfigure
excuse node n1 # A busy host may be that slow too.
excuse node n2
for ((round = 0; round < ${ROUNDS:-1}; round++)); do
  cut_off_under_load
  await_node n2 'down*'
  excuse cancel "$stays"
  scancel "$stays"
  join_again
  await "$ends" FAILED
  expect_match '^NODE_FAIL' sacct -nXDP -j "$ends" -o State
  stop_load
done
# In one step, since the sruns of the last jobs are still reading it.
sed -i 's/^SlurmdTimeout=3$/SlurmdTimeout=300/' "$SLURM_CONF"
scontrol reconfigure
audit
