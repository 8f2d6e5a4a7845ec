#!/usr/bin/env bash
# A personal cluster needs no root, no configuration and no variable, and serves only its user.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

[[ ! -e /etc/slurm/slurm.conf && ! -e /etc/slurm-llnl/slurm.conf ]] ||
  skip "this host's own slurm.conf would be found first"
if ((EUID == 0)); then
  needs_root
  home=$CLUSTER/home/user1
  own() { as user1 "$@"; }
else
  home=$HOME
  own() { "$@"; }
fi
unset SLURM_CONF
state=$home/.local/state/drover
node=$(uname -n | cut -d. -f1)

expect_error 'drover up' own sinfo
expect_error 'from 1 to 1024' own drover up --nodes 0
expect_error 'no command' own drover sideways
expect_match '^slurm [0-9.]+ \(Drover ' drover --version
expect_match '^No cluster is running' own drover down
[[ ! -e $state ]] || fail "a refused command left $state"

expect_output "Cluster drover is up, with node $node." own drover up
expect_output "$node idle $(env -u OMP_NUM_THREADS nproc)" own sinfo -h -o '%N %T %c'
expect_output "$(own id -un)" own srun id -un
expect_equal '700 600' "$(stat -c %a "$state" "$state/drover.key" | xargs)"
pids=$(cat "$state"/*.pid)
for pid in $pids; do
  expect_equal 127.0.0.1 "$(ss -Hltnp | awk -v p="pid=$pid," 'index($0, p) { sub(/:[0-9]+$/, "", $4); print $4 }')"
done
expect_match 'already up' own drover up
expect_error 'drover down' own drover up --nodes 3
expect_equal "$pids" "$(cat "$state"/*.pid)"

if ((EUID == 0)); then
  expect_error 'serves only user1' env SLURM_CONF="$state/slurm.conf" sinfo
  expect_error 'Permission denied' as user2 env SLURM_CONF="$state/slurm.conf" sinfo
  expect_error 'belongs to user1' drover down --dir "$state"
fi

# Stopping ends what runs, and keeps what waits.
running=$(own sbatch --parsable --wrap 'echo $$ >job.pid; exec sleep 600')
held=$(own sbatch --parsable --hold --wrap true)
await_file job.pid
expect_match 'has stopped' own drover down
for pid in $pids $(<job.pid); do has_ended "$pid" || fail "process $pid outlived drover down"; done
expect_output '' find "$state" -maxdepth 2 '(' -name '*.sock' -o -name '*.pid' ')'

echo 'PartitionName=mine Nodes=ALL' >>"$state/slurm.conf"
expect_output 'Cluster drover is up, with nodes node[1-3].' own drover up --nodes 3
expect_output 'node[1-3] idle' own sinfo -h -p mine -o '%N %T'
expect_output "$held" own squeue -h -o %i
expect_match '^CANCELLED' own sacct -nXP -j "$running" -o State
own srun -N3 printenv SLURMD_NODENAME | sort >nodes
expect_output $'node1\nnode2\nnode3' cat nodes

# After a crash it comes back with the same nodes, and so finds their jobs.
job=$(own sbatch --parsable -w node3 --wrap 'echo ran >>runs; until [ -e go ]; do sleep 0.05; done')
await_file runs
mapfile -t daemons < <(cat "$state"/*.pid)
kill -KILL "${daemons[@]}"
for pid in "${daemons[@]}"; do until_true has_ended "$pid"; done
expect_error "stopped with job $job on node3" own drover up --nodes 2
expect_output 'Cluster drover is up, with nodes node[1-3].' own drover up
record=$state/spool/node3/drover-node3/runs/$job.0.batch
cp -p "$record" record
touch go
own drover wait "$job" >/dev/null
expect_output 'COMPLETED|node3' own sacct -nXDP -j "$job" -o State,NodeList
expect_output ran cat runs
own drover down >/dev/null
cp -p record "$record" # As when an agent stops before it hears that the controller has the end.
expect_output "Cluster drover is up, with node $node." own drover up --nodes 1
own drover down >/dev/null

# Nothing could stop daemons that have lost their files, so they end by themselves.
own drover up >/dev/null
pids=$(cat "$state"/*.pid)
rm -r "$state"
own drover up >/dev/null
for pid in $pids; do until_true has_ended "$pid"; done
own srun true
own drover down >/dev/null
expect_error 'line break' own drover up --dir "$state"$'\n'

if ((EUID == 0)); then
  # Root's personal cluster is no more open than anyone's.
  drover up --dir "$TOP/roots" >/dev/null
  chmod 755 "$TOP/roots" "$TOP/roots/sockets"
  chmod 666 "$TOP/roots/sockets"/*.sock
  expect_error 'serves only root' as user1 env SLURM_CONF="$TOP/roots/slurm.conf" sinfo
  drover down --dir "$TOP/roots" >/dev/null
fi
