#!/usr/bin/env bash
# `drover up --clusters` needs no variable and no database server; members drain, leave and return.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
[[ ! -e /etc/slurm/slurm.conf && ! -e /etc/slurm-llnl/slurm.conf ]] ||
  skip "this host's own slurm.conf would be found first"
own() { "$@"; }
if ((EUID == 0)); then
  needs_root
  own() { as user1 "$@"; }
fi
unset SLURM_CONF
members=$(own printenv HOME)/.local/state/drover/federation
ln -s "$members/b/log" "$CLUSTER/log"
states() { own sacctmgr -nP show federation format=cluster,id,fedstate | xargs; }
states_are() { [[ $(states) == "$1" ]]; }
set_state() { own sacctmgr -iQ modify cluster "$1" set "fedstate=$2"; }

expect_error 'named twice' own drover up --clusters a,A
expect_error "can't name a cluster" own drover up --clusters a,../b
expect_error 'no --config' own drover up --clusters a --dir . --config slurm.conf
expect_output 'Cluster b is up, with nodes b-node[1-2].
Cluster a is up, with nodes a-node[1-2].
They are a federation. Commands go to b, or with -M to another.' own drover up --clusters b,a --nodes 2
expect_match '^Sibling: +a:127.0.0.1:[0-9]+ ID:2 FedState:ACTIVE .*Yes/Yes Synced:Yes$' own scontrol show federation
expect_equal 127.0.0.1 "$(ss -Hltnp | awk -v p="pid=$(<"$members/slurmdbd.pid")," 'index($0, p) { sub(/:[0-9]+$/, "", $4); print $4 }')"
expect_output 'Federation    Cluster ID             Features     FedState 
---------- ---------- -- -------------------- ------------ 
    drover          a  2                            ACTIVE 
    drover          b  1                            ACTIVE ' own sacctmgr show federation
expect_match '^a\|.*\|drover\|2\|\|ACTIVE$' own sacctmgr -nP show cluster withfed

set_state a inactive
expect_status 1 own sbatch -M a --wrap true
set_state a drain
until_true states_are 'a|2|DRAINED b|1|ACTIVE'
set_state a active

# It leaves only once the job that it runs for its sibling has ended.
job=$(own sbatch --parsable -w a-node2 --wrap 'echo up; until [ -e go ]; do sleep 0.1; done')
await_file "slurm-$job.out"
set_state a drain+remove
expect_status 1 own sbatch -M a --wrap true
sleep 2.5 # Twice the interval at which it looks.
expect_output 'a|2|DRAIN+REMOVE b|1|ACTIVE' states
touch go
until_true states_are 'b|1|ACTIVE'
expect_output COMPLETED own sacct -M a -nXP -j "$job" -o state
expect_output a own srun -Q -M a printenv SLURM_CLUSTER_NAME
expect_output '' own scontrol -M a show federation

# The accounts, the queue and the history outlast `drover down`.
held=$(own sbatch --parsable --hold --wrap true)
pids=$(cat "$members"/*.pid "$members"/*/*.pid)
expect_match '^The federation in .* has stopped' own drover down
for pid in $pids; do has_ended "$pid" || fail "process $pid is left"; done
own drover up --clusters b,a >/dev/null
expect_output 'a|2|ACTIVE b|1|ACTIVE' states
expect_output PENDING own squeue -h -j "$held" -o %T
expect_output 'a|COMPLETED' own sacct -nXP -j "$job" -o cluster,state

# A job that a crash has left on the last member keeps the nodes of all as they are.
own sbatch -Q -M a -w a-node2 --wrap 'echo up >began; exec sleep 600'
await_file began
mapfile -t daemons < <(cat "$members"/*/*.pid)
kill -KILL "${daemons[@]}"
for pid in "${daemons[@]}"; do until_true has_ended "$pid"; done
expect_error 'cluster a: the cluster stopped with job' own drover up --clusters b,a --nodes 1
expect_match '^Cluster b is up, with nodes b-node.1-2' own drover up --clusters b,a
own scancel -M a -n wrap
until_true states_are 'a|2|ACTIVE b|1|ACTIVE'

expect_output $' Deleting federations...\n  drover' own sacctmgr -i delete federation drover
expect_output '' own scontrol show federation
expect_error 'federation' own sbatch --cluster-constraint=fast --wrap true
own drover down >/dev/null

# Commands go to what was started last.
own drover up >/dev/null
expect_output drover own srun printenv SLURM_CLUSTER_NAME
expect_error 'share one slurmdbd' own sacctmgr -i add federation f clusters=drover
own drover down >/dev/null
