#!/usr/bin/env bash
# A sibling that is silent, and then one that is gone, costs each command a warning or an error.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
drover up --dir "$CLUSTER" --clusters a,b,c >/dev/null
members=$CLUSTER/federation
ln -s "$members/a/log" "$CLUSTER/log"
export SLURM_CONF=$members/a/slurm.conf
finds() { [[ $("${@:2}") =~ $1 ]]; }
# A command that waited for MessageTimeout would outlast the test.
echo MessageTimeout=1000 >>"$SLURM_CONF"
sed 's/^MessageTimeout=1000/MessageTimeout=2/' "$SLURM_CONF" >"$members/a/hasty.conf"
# warns WARNING OUTPUT COMMAND...
warns() {
  expect_output "$2" "${@:3}" 2>warning
  expect_output "$1" cat warning
}
left_out='cluster b is left out: its controller does not answer'
behind='warning: cluster b does not answer, so its history may be behind'
sizes=(sreport --federation -nP job sizesbyaccount start=now-1hour end=now format=cluster grouping=1 printjobcount)

away=$(submit -J away -w b-node1 --wrap 'sleep 1000')
until_true finds 'RUNNING' squeue --local -h -t running -j "$away" -a -o RUNNING
warns '' 'b|RUNNING' sacct --federation -nXP -o cluster,state
controller=$(<"$members/b/slurmctld.pid")
kill -STOP "$controller"

# These begin before anybody has given it up.
expect_error "job $away is with cluster b: its controller does not answer" sstat "$away" &
waits=($!)
sbatch -Q --hold -J dependent -d "afterok:$(((2 << 26) + 1000))" --wrap true &
waits+=($!)
expect_error 'Unable to contact the controller of cluster b' \
  env SLURM_CONF="$members/a/hasty.conf" sbatch -M b -J refused --wrap true &
waits+=($!)
sinfo --federation -h -o %N >nodes 2>sinfo.warning &
waits+=($!)
warns "sacct: $behind" 'b|RUNNING' sacct --federation -nXP -o cluster,state
for pid in "${waits[@]}"; do wait "$pid"; done
expect_output $'a-node1\nc-node1' cat nodes
expect_output "sinfo: warning: $left_out" cat sinfo.warning

try_all() {
  until_true finds 'b:[^:]+:[0-9]+ ID:2 [^ ]+ Features: PersistConnSend/Recv:No/No Synced:No' scontrol show federation
  warns "squeue: warning: $left_out" 'b RUNNING' squeue --federation -h -n away -O 'cluster: ,state:'
  warns "sacct: $behind" 'b|RUNNING' sacct -nXP -j "$away" -o cluster,state
  warns '' '' sacct --local -nXP --name=away -o state
  expect_match '^FED:drover\|' "${sizes[@]}" 2>warning
  expect_output "sreport: $behind" cat warning
  "${sizes[@]}" -Q 2>warning >/dev/null
  expect_output '' cat warning
  expect_status 1 sinfo -M all -h -o %N >nodes 2>warning
  expect_output $'a-node1\nc-node1' cat nodes
  expect_output "sinfo: error: $left_out" cat warning
  expect_match ';c$' submit -M b,c --hold --wrap true 2>warning
  expect_match 'Problem with submit to cluster b' cat warning
  expect_error 'cluster b does not answer' scontrol update JobName=away Comment=x
}
try_all
kill -CONT "$controller"
until_true finds 'b:[^:]+:[0-9]+ ID:2 [^ ]+ Features: PersistConnSend/Recv:Yes/Yes' scontrol show federation
is_quiet() { [[ -z $(sacct --federation 2>&1 >/dev/null) ]]; }
until_true is_quiet
expect_output '' squeue -M b -h -t all -n refused

kill -KILL "$controller"
until_true has_ended "$controller"
try_all
