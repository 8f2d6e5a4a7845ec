#!/usr/bin/env bash
# --json follows each command's filters, reports failures, and keeps users' text as text.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster Licenses=solver:4,viewer:1

# gives EXPECTED JQ_FILTER COMMAND...
gives() { "${@:3}" --json >answer.json && expect_output "$1" jq -c "$2" answer.json; }
# refuses NUMBER COMMAND...: it fails, and still prints a document.
refuses() {
  expect_status 1 "${@:2}" --json >answer.json 2>complaint
  expect_output "$1" jq '.errors[0].error_number' answer.json
  expect_match 'error: ' cat complaint
}

for command in squeue sinfo sacct sshare sdiag 'scontrol show job'; do
  read -ra words <<<"$command"
  expect_output v0.0.43 "${words[@]}" --json=list
  expect_error "'v0.0.39' is not supported" "${words[@]}" --json=v0.0.39
  expect_error "'v0.0.43+complex' is not supported" "${words[@]}" --json=v0.0.43+complex
  expect_error '--yaml is not supported' "${words[@]}" --yaml
  gives '[[],[]]' '[.errors, .warnings]' "${words[@]}"
done
expect_error 'show config has no --json' scontrol --json show config
expect_error '--json is only for show and ping' scontrol --json hold 1

expect_status 1 sbatch -Q -W -J killed --wrap 'kill -KILL $$'
expect_status 3 sbatch -Q -W -J failed --wrap 'exit 3'
name=$'"\\<img>\e[2J\xff é'
running=$(submit -J "$name" -n 2 -L solver:3 --mail-type=TIME_LIMIT_90 -o 'out-%j' --wrap 'srun -n1 --exact -J inner sleep 600')
array=$(submit -H -J sweep -p gpu -a 1-3%2 --wrap true)
waiting=$(submit -J after -d "afterok:$running" --wrap true)
has_step() { [[ -n $(squeue -hs -n inner) ]]; }
until_true has_step

gives "[$running,$array,$waiting]" '[.jobs[].job_id]' squeue
gives '["killed","failed"]' '[.jobs[].name]' squeue -t failed
gives '["sweep"]' '[.jobs[].name]' squeue -p gpu
gives "[$running]" '[.jobs[].job_id]' squeue -w c1
gives '[]' .jobs squeue -u nobody
gives '[]' .jobs squeue -n ''
gives '["1-3%2",2,true]' '.jobs[0] | [.array_task_string, .array_max_tasks.number, .hold]' squeue -j "$array"
gives '[1,2,3]' '[.jobs[].array_task_id.number]' squeue -r -j "$array"
gives "[\"Dependency\",\"afterok:$running(unfulfilled)\"]" '.jobs[0] | [.state_reason, .dependency]' squeue -n after
gives "[{\"job_id\":\"$running\",\"state\":[\"RUNNING\"]}]" .jobs squeue --only-job-state -t R
gives "[\"$running.0\"]" '[.steps[].id]' squeue -s -n inner
gives '["--format has no effect with --json"]' '[.warnings[].description]' squeue -o %i
gives "[\"$WORK/out-$running\",\"solver:3\",[\"TIME=90%\"],{\"count\":2,\"used\":1}]" \
  '.jobs[0] | [.stdout_expanded, .licenses, .mail_type, .job_resources.nodes.allocation[0].cpus]' \
  scontrol show job "$running"
expect_output "${name/$'\xff'/$'\xef\xbf\xbd'}" jq -r '.jobs[0].name' answer.json
expect_status 1 grep -q $'\e' answer.json
gives '[["inner",1]]' '[.steps[] | [.name, .number_tasks]]' scontrol show step "$running.0"
refuses 2017 squeue -j 7
refuses 2017 scontrol show job 7
refuses 2018 scontrol show node c1,nowhere
expect_output '["c1"]' jq -c '[.nodes[].name]' answer.json
refuses 2000 scontrol show partition nowhere

gives '[["SIGNALED",false,"KILL"],["ERROR",true,""]]' \
  '[.jobs[].exit_code | [.status[0], .return_code.set, .signal.name]]' sacct -S now-1hour --name killed,failed
gives '[3,[]]' '.jobs[0] | [.exit_code.return_code.number, .steps]' sacct -S now-1hour -X --name failed
gives "[\"$running.0\"]" '[.jobs[].steps[].step.id]' sacct -j "$running.0"
gives '[1,2,3]' '[.jobs[].array.task_id.number]' sacct --array -j "$array"
gives '[]' .jobs sacct -s timeout -S now-1hour -E now

scontrol update nodename=g2 state=drain reason='bad fan'
gives '[["c1"],["c2"],["g1"],["g2"]]' '[.sinfo[].nodes.nodes]' sinfo
gives '[["IDLE","DRAIN"],"bad fan",1]' '.sinfo[] | [.node.state, .reason.description, .nodes.other]' sinfo -R
gives '[["c2"]]' '[.sinfo[].nodes.nodes]' sinfo -t idle -p cpu
scontrol update nodename=g2 state=resume
gives '[["g1","g2"],32]' '.sinfo[] | [.nodes.nodes, .cpus.idle]' sinfo -p gpu
gives '[["g1"],["g2"]]' '[.sinfo[].nodes.nodes]' sinfo -N -p gpu

scontrol create reservation reservationname=later starttime=now+1day duration=60 nodes=c2 users="$USER" flags=maint >/dev/null
for command in 'sinfo -T' 'scontrol show reservation later'; do
  read -ra words <<<"$command"
  gives '["later","c2",["MAINT","SPEC_NODES"],3600]' \
    '.reservations[] | [.name, .node_list, .flags, .end_time.number - .start_time.number]' "${words[@]}"
done
gives '[["solver",4,3,1]]' '[.licenses[] | [.LicenseName, .Total, .Used, .Free]]' scontrol show lic solver

sacctmgr -iQ add account science >/dev/null
sacctmgr -iQ add account physics parent=science fairshare=7 >/dev/null
sacctmgr -iQ add user nobody account=physics >/dev/null
gives '[["physics","science",7],["nobody","physics",1]]' \
  '[.shares.shares[] | [.name, .parent, .shares.number]]' sshare -a -A physics
gives '[["USER"]]' '[.shares.shares[].type]' sshare -U -u nobody
gives true '[.statistics.rpcs_by_message_type[].type_id] | length > 1 and . == sort' sdiag -i

# A listing that is many times the size of every buffer, compact or indented.
submit -H -J many -a 1-900 --wrap true >/dev/null
gives true '[.jobs[].array_task_id.number] == [range(1; 901)]' squeue -r -n many
expect_equal 1 "$(wc -l <answer.json)"
SLURM_JSON=pretty gives 900 '.jobs | length' squeue -r -n many
expect_match '^      "name": "many",$' cat answer.json
to_full_disk() { squeue -r --json >/dev/full; }
expect_error 'No space left on device' to_full_disk

scancel "$running"
drover down --dir "$CLUSTER" >/dev/null
refuses 1800 squeue
expect_status 1 scontrol ping --json >answer.json
expect_output '["DOWN",false]' jq -c '.pings[] | [.pinged, .responding]' answer.json
