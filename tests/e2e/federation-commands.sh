#!/usr/bin/env bash
# The commands in a federation of three: where jobs go, the views, and changes from any member.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
drover up --dir "$CLUSTER" --clusters a,b,c >/dev/null
members=$CLUSTER/federation
ln -s "$members/a/log" "$CLUSTER/log"
export SLURM_CONF=$members/a/slurm.conf
on() { SLURM_CONF=$members/$1/slurm.conf "${@:2}"; }
prints() { [[ $("${@:2}") == "$1" ]]; }
sorted() { "$@" | sort; }
fill() { submit -M "$1" -J "fill-$1" --exclusive --wrap 'sleep 1000' | cut -d';' -f1; }
sacctmgr -iQ modify cluster b set features=fast
sacctmgr -iQ modify cluster c set features=fast,far

# Whoever polls for a job sees it exactly once, even while it moves.
for _ in $(seq 20); do
  job=$(submit --cluster-constraint=fast --wrap 'sleep 1000')
  for _ in 1 2 3; do expect_output "$job" squeue -h -j "$job" -o %i; done
  scancel "$job"
done

# A requeued job goes back to its origin, and may run somewhere else.
job=$(submit -w b-node1 --wrap 'sleep 1000')
await "$job" RUNNING
scontrol requeuehold "$job"
await "$job" PENDING
scontrol update job "$job" ReqNodeList=c-node1 StartTime=now
scontrol release "$job"
await "$job" RUNNING
expect_output 'c|RUNNING' sacct -nXP -j "$job" -o cluster,state
expect_match '^b\|REQUEUED$' sacct -DnXP -j "$job" -o cluster,state
expect_output $'a|REVOKED\nb|REQUEUED\nc|RUNNING' sacct --sibling -nXP -j "$job" -o cluster,state
expect_match '^Cluster: c$' on b seff "$job"
scancel "$job"
until_true prints '' squeue --sibling -h

# The run that failed on b does not stand for a job that was requeued afterwards.
job=$(submit -J again -w b-node1 --wrap 'exit 3')
await "$job" FAILED
scontrol requeuehold "$job"
for member in a b c; do
  expect_output PENDING on "$member" squeue -h -t all -j "$job" -o %T
  expect_output 'a|PENDING' on "$member" sacct -nXP -j "$job" -o cluster,state
  expect_match '^exit 3$' on "$member" scontrol write batch_script "$job" -
done
# Without --jobs a held job is not listed, so that run is, until the next one.
expect_output 'b|FAILED' sacct --federation -nXP -S now-1day --name=again -o cluster,state
scontrol update job "$job" ReqNodeList=c-node1 StartTime=now
scontrol release "$job"
until_true prints 'c|FAILED' sacct --federation -nXP -S now-1day --name=again -o cluster,state
expect_output 'b|FAILED' sacct -M a,b -nXP -S now-1day --name=again -o cluster,state
expect_error "in no federation 'other'" scontrol show federation other

# A held job that only b fitted is changed to fit its origin. Then a cancel names a sibling's node.
job=$(submit --hold -w b-node1 --wrap true)
scontrol update job "$job" ReqNodeList=a-node1
scontrol release "$job"
await "$job" COMPLETED
job=$(submit -w b-node1 --wrap 'sleep 1000')
await "$job" RUNNING
scancel -w b-node1 "$job"
await "$job" CANCELLED

# Where a job goes.
where=(printenv SLURM_CLUSTER_NAME)
expect_output b srun -Q --cluster=b "${where[@]}"
expect_output c srun -Q --cluster-constraint=far "${where[@]}"
expect_output a srun -Q --cluster-constraint='!fast' "${where[@]}"
expect_output c srun -Q -M b,c --cluster-constraint=far "${where[@]}"
expect_output c-node1 srun -Q -M b,c -w c-node1 srun --overlap printenv SLURMD_NODENAME
expect_error 'Invalid cluster feature' sbatch --cluster-constraint=none --wrap true
fill_a=$(fill a)
fill_c=$(fill c)
expect_equal '1 3' "$((fill_a >> 26)) $((fill_c >> 26))"
await "$fill_a" RUNNING
await "$fill_c" RUNNING
expect_match 'on nodes b-node1' sh -c 'sbatch --test-only --wrap true 2>&1'
expect_match 'on nodes b-node1' sh -c 'srun --test-only 2>&1'
expect_match 'on nodes c-node1' sh -c 'srun --test-only --cluster-constraint=far 2>&1'
expect_output b srun -Q "${where[@]}"
expect_output b-node1 salloc -Q srun printenv SLURMD_NODENAME
expect_status 7 sbatch -Q --wait --wrap 'exit 7'
salloc -Q --no-shell -J bare
bare=$(squeue --federation -h -n bare -o %i)
expect_output b on c srun --jobid="$bare" "${where[@]}"
scancel "$bare"

# A job that is named is found from any member.
away=$(submit -J away --exclusive --wrap 'trap "echo caught" USR1; echo up; while :; do sleep 0.1; done')
await_file "slurm-$away.out"
for member in a b c; do
  expect_output "b RUNNING a" on "$member" squeue -h -j "$away" -O 'cluster: ,state: ,origin:'
  expect_match '^ *NodeList=b-node1$' on "$member" scontrol show job "$away"
  expect_output 'b|RUNNING' on "$member" sacct -nXP -j "$away" -o cluster,state
done
expect_match '"cluster": *"b"' squeue --json -j "$away"
expect_output '' squeue --local -h -j "$away"
expect_match 'JobState=REVOKED' scontrol --local show job "$away"
expect_match 'FedOrigin=a FedViableSiblings=a,b,c FedActiveSiblings=b' scontrol show job "$away"
expect_match "^$away\.batch" sstat -nP -j "$away.batch" -o jobid
expect_match 'b-node1' drover why "$away"
scancel --batch --signal=USR1 --name=away
until_true grep -q caught "slurm-$away.out"

# The views.
waits=$(submit -J waits --exclusive --wrap 'sleep 1000')
copies() { sorted squeue --sibling -h -n waits -O cluster: | xargs; }
until_true prints 'a b c' copies
queue=(-h -O 'name: ,cluster: ,statecompact:')
whole=$'away b R\nfill-a a R\nfill-c c R\nwaits a PD'
expect_output $'fill-a a R\nwaits a PD' sorted squeue "${queue[@]}"
expect_output $'away a RV\nfill-a a R\nwaits a PD' sorted squeue -a "${queue[@]}"
expect_output "$whole" sorted squeue --federation "${queue[@]}"
expect_output "$whole" sorted on c squeue --federation "${queue[@]}"
expect_output $'away a RV\naway b R' sorted squeue --sibling -n away "${queue[@]}"
expect_output 'fill-c c R' squeue --federation -w c-node1 "${queue[@]}"
expect_output "$away.batch" squeue --federation -h -s -w b-node1 -o %i
expect_output 'a,b,c 1,2,3' squeue -h -j "$waits" -O 'siblingsactive: ,siblingsviableraw:'
expect_output $'a a-node1\nb b-node1\nc c-node1' sinfo --federation -h -o '%V %N'
expect_match '^PARTITION CLUSTER  AVAIL' sinfo --federation
expect_output "$(printf 'CLUSTER: %s\nNODELIST\n%s-node1\n\n' a a b b c c)" on b sinfo --sibling -o %N
expect_output a-node1 sinfo --sibling --local -h -o %N
expect_output "$waits a" sprio --federation -h -o '%i %c'
expect_output $'a\nb\nc' sprio --sibling -h -o %c
expect_output '' sacct -nXP --name=away -o cluster,state
expect_output 'b|RUNNING' sacct --federation -nXP --name=away -o cluster,state
expect_output $'a|REVOKED\nb|RUNNING' sacct --federation -DnXP -S now-1day --name=away -o cluster,state
expect_match '\|away\|.*\|REVOKED\|.*\|a$' sacct --sibling -nXP -S now-1day --name=away
for member in b c; do expect_match "[Cc]luster $member" drover why "$waits"; done

sleep 1 # Usage is counted in whole seconds.
period=(start=now-1hour "end=$(date +%FT%T)")
used() { sreport -nP -t seconds "$@" user top "${period[@]}" format=cluster,used; }
total=$(used -a | awk -F'|' '{ sum += $2 } END { print sum }')
((total > 0)) || fail 'nothing was used'
expect_output "FED:drover|$total" used --federation

echo FederationParameters=fed_display >>"$SLURM_CONF"
scontrol reconfigure
expect_output "$whole" sorted squeue "${queue[@]}"
expect_output $'fill-a a R\nwaits a PD' sorted squeue --local "${queue[@]}"
expect_output $'a-node1\nb-node1\nc-node1' sinfo -h -o %N
expect_output a-node1 sinfo -M a -h -o %N
expect_output b sacct -nXP --name=away -o cluster
expect_output "FED:drover|$total" used
expect_match '^a\|' used --local
expect_output "$(used -a)" used --sibling

# Changes, from any member.
expect_error 'Invalid cluster name' scancel --sibling=nope "$waits"
scancel --sibling=b "$waits"
until_true prints 'a c' copies
on c scontrol update job "$waits" Clusters=a
until_true prints a copies
expect_error 'Invalid cluster feature' scontrol update job "$waits" ClusterFeatures=none

# A name selects on every member, and a job with several records is changed once.
twins=$(submit -J twin -t 10 --exclusive --wrap true),$(on b submit -J twin -t 10 --exclusive --wrap true)
limits() { sorted squeue -h -n "$1" -o %l | xargs; }
on c scontrol update JobName=twin TimeLimit=20
on c scontrol update JobName=twin TimeLimit+=5
expect_output '25:00 25:00' limits twin
on c scontrol hold name=twin
for job in ${twins/,/ }; do await_reason "$job" JobHeld; done
scontrol --local update JobName=twin TimeLimit=30
until_true prints '25:00 30:00' limits twin
scontrol update job "$away" TimeLimit=100
on c scontrol update JobName=away TimeLimit+=5
expect_output 1:45:00 limits away
expect_error 'No jobs with name' scontrol update JobName=nobody TimeLimit=5

scancel --me
until_true prints '' squeue --sibling -h
expect_equal 1 "$(grep -c caught "slurm-$away.out")" 'the signal did not come exactly once'
