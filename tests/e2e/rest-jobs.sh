#!/usr/bin/env bash
# Jobs through the REST API: the fields of a submission, refusals, updates, signals and the history.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
start_cluster Licenses=solver:2
start_gateway
TOKEN=$(token)

# The same job, from sbatch and from JSON.
typed=$(submit -H -J twin -p gpu -t 30 --time-min 10 -N 1-2 -n 4 -c 2 --mem-per-cpu 100 --gres gpu:1 \
  -C big -x g2 --comment 'a b' --nice=5 --no-requeue -L solver --signal B:USR1@30 -o 'out-%j' \
  --mail-type END,TIME_LIMIT_80 --exclusive=user -b 2099-01-01 --wrap true)
sent=$(submit_json 'hold: true, name: "twin", partition: "gpu", time_limit: {set: true, number: 30},
  time_minimum: 10, minimum_nodes: 1, maximum_nodes: 2, tasks: 4, cpus_per_task: 2,
  memory_per_cpu: 100, memory_per_node: {set: false}, tres_per_node: "gres/gpu=1", constraints: "big",
  excluded_nodes: ["g2"], comment: "a b", nice: 5, requeue: false, licenses: "solver",
  kill_warning_signal: "USR1", kill_warning_delay: 30, kill_warning_flags: ["BATCH_JOB"],
  standard_output: "out-%j", mail_type: ["END", "TIME=80%"], shared: ["user"], begin_time: 4070908800')
shown() { scontrol show job "$1" | sed -E "s/$1/ID/g; s/(SubmitTime|LastSchedEval)=[^ ]*//g; /SubmitLine/d"; }
expect_equal "$(shown "$typed")" "$(shown "$sent")"
expect_equal "$(squeue --json -j "$sent" | jq -c '.jobs | del(.[].last_sched_evaluation)')" \
  "$(get "job/$sent" '.jobs | del(.[].last_sched_evaluation)')"

# shellcheck disable=SC2016
job=$(submit_json 'argv: ["name", "one", "t w o"], environment: ["A=b=c", "SLURM_NTASKS=9"]' \
  'echo "$2 $A ${SLURM_NTASKS:-none} $PWD"')
drover wait -q "$job"
expect_output "t w o b=c none $WORK" cat "slurm-$job.out"
expect_output 'COMPLETED batch' get "/slurmdb/v0.0.43/job/$job" '.jobs[0] | "\(.state.current[0]) \(.steps[0].step.name)"'
expect_output "$job" get '/slurmdb/v0.0.43/jobs?state=completed&skip_steps&start_time=now-1day' '.jobs[].job_id'
expect_output '' get '/slurmdb/v0.0.43/jobs?start_time=1&end_time=2' '.jobs[]'

array=$(submit_json 'array: "1-3%1", hold: true')
expect_output "${array}_[1-3%1] PENDING" get "jobs/state?job_id=$array" '.jobs[] | "\(.job_id) \(.state[0])"'
het=$(api POST job/submit "$(job_json 'hold: true' | jq -c '{jobs: [.job, {partition: "gpu", tasks: 3}]}')" | jq .job_id)
expect_output "$het+0 cpu"$'\n'"$het+1 gpu" squeue -h -j "$het" -o '%i %P' -S i
expect_output 2 get 'jobs?name=twin&state=pending' '.jobs | length'
expect_http 200 '#SBATCH lines have no effect' POST job/submit "$(job_json 'hold: true' '#SBATCH -N9')"

# What published clients send.
# shellcheck disable=SC2016
job=$(submit_json 'environment: {A: "b=c", N: 1}, minimum_cpus: 3, cpus_per_task: 2, clusters: "lab",
  user_id: "'"$(id -un)"'", group_id: '"$(id -g)"', required_switches: {set: false}, tres_per_job: "",
  kill_warning_flags: [], flags: ["PREFER_MINIMUM_NODE_COUNT"]' 'echo "$A $N $SLURM_CPUS_ON_NODE"')
drover wait -q "$job"
expect_output 'b=c 1 4' cat "slurm-$job.out"
job=$(submit_json 'hold: "true", requeue: 0, time_limit: "5", begin_time: "2099-01-01T08:00", deadline: "2099-02-01"')
expect_output $'Requeue=0\nDeadline=2099-02-01T00:00:00' field job "$job" Requeue Deadline
expect_http 200 '' POST "job/$job" "{\"job_id\": $job, \"time_limit\": 6.0}"
expect_output 6:00 squeue -h -j "$job" -o %l
expect_http 200 '' POST "job/$job" '{"priority": {"infinite": true}}'
await_reason "$job" BeginTime
expect_output EligibleTime=2099-01-01T08:00:00 field job "$job" EligibleTime

# What is empty, repeated or misplaced is not passed over.
for name in nodes name partition; do expect_http 400 "Invalid $name" POST "job/$job" "{\"$name\": \"\"}"; done
expect_http 400 'Invalid minimum_cpus' POST "job/$job" '{"minimum_cpus": 0}'
expect_http 400 'Invalid job_id' POST "job/$job" '{"job_id": 7, "name": "other"}'
expect_http 400 'No changes' POST "job/$job" "{\"job_id\": $job}"
for path in 'jobs?user=' 'jobs?state=,' '/slurmdb/v0.0.43/jobs?users' '/drover/v1/events?account='; do
  expect_http 400 'it is empty' GET "$path"
done
expect_http 400 'Invalid user_name: it is empty' DELETE jobs '{"user_name": "", "partition": "cpu"}'
expect_http 400 'Invalid jobs: it is empty' DELETE jobs '{"jobs": [], "partition": "cpu"}'
expect_http 400 'given twice' DELETE "job/$job?signal=KILL&signal=USR1"
expect_http 400 'takes no body' DELETE "job/$job" '{"signal": "USR1"}'
expect_http 400 'needs a JSON object' POST "job/$job"
in_state "$job" PENDING

refused() { expect_http 400 "$1" POST job/submit "$(job_json "$2")"; }
refused "'burst_buffer' is unknown or not supported" 'burst_buffer: "x"'
refused 'Invalid user_id' 'user_id: "someone-else"'
refused 'Invalid group_id' 'group_id: 54321'
refused "'elsewhere' is neither this cluster" 'clusters: "lab,elsewhere"'
refused 'Invalid minimum_cpus' 'minimum_cpus: 3, tasks: 2'
refused 'zero byte' 'environment: {"A\u0000": "b"}'
refused 'Invalid environment' 'environment: {A: []}'
refused "'end_time' is not supported in a submission" 'end_time: 5'
refused 'Invalid tasks: it must be an integer' 'tasks: 1.5'
refused 'Invalid deadline' 'deadline: "soon"'
refused 'Invalid hold' 'hold: "perhaps"'
refused 'Invalid tasks' 'tasks: -1'
refused "Invalid time_limit: Field 'minutes'" 'time_limit: {minutes: 1}'
refused 'Invalid required_nodes: no node' "required_nodes: [\"$SLURM_CONF\"]"
refused 'Invalid current_working_directory' 'current_working_directory: "here"'
refused 'Invalid environment' 'environment: ["A"]'
refused 'Invalid script' 'script: "true"'
refused 'mutually exclusive' 'memory_per_cpu: 1, memory_per_node: 1'
refused 'zero byte' 'name: "a\u0000b"'
refused 'nested too deeply' 'name: [[[[[[[[[1]]]]]]]]]'
expect_http 400 'not JSON' POST job/submit '{"job": '
expect_http 400 'given twice' POST job/submit '{"job": {}, "job": {}}'
expect_http 422 '"error_number":2000' POST job/submit "$(job_json 'partition: "nope"')"
expect_http 400 "Parameter 'colour'" GET 'jobs?colour=red'
expect_http 400 'Invalid job_id' DELETE job/,
expect_http 400 'Invalid signal' DELETE "job/$sent?signal="
expect_http 400 'Invalid job_id' GET '/drover/v1/events?job_id='
expect_match 'names no job' try drover events -j ''
expect_http 400 'No job identification' DELETE jobs '{"signal": "KILL"}'
expect_http 404 'Invalid job id' GET job/7
expect_http 404 'Invalid job id' DELETE job/7
expect_http 404 'Invalid job id' GET /slurmdb/v0.0.43/job/7
expect_http 404 openapi.json GET /slurm/v0.0.40/ping
expect_http 405 'not supported' POST /slurmdb/v0.0.43/clusters '{}'

job=$(submit_json 'hold: true, comment: "old"' 'trap "echo caught" USR1; echo ready; while :; do sleep 0.1; done')
expect_http 200 '' POST "job/$job" "{\"name\": \"new\", \"time_limit\": 7, \"comment\": \"\", \"dependency\": \"after:$array\"}"
expect_output "new 7:00 (null) after:${array}_*(unfulfilled)" squeue -h -j "$job" -o '%j %l %k %E'
expect_http 400 "'array' is not supported in an update" POST "job/$job" '{"array": "1"}'
expect_http 200 '' POST "job/$job" '{"hold": false, "dependency": ""}'
await_file "slurm-$job.out"
expect_http 200 '' DELETE "job/$job?signal=USR1&flags=BATCH_JOB"
until_true grep -q caught "slurm-$job.out"
expect_http 200 '' DELETE "job/$job"
expect_match "^$job CANCELLED" try drover wait "$job"
expect_http 200 'already complet' DELETE "job/$job"
expect_http 200 '' DELETE "job/${array}_2"
in_state "${array}_2" CANCELLED
in_state "${array}_3" PENDING
expect_http 200 '' DELETE jobs '{"job_name": "twin,other"}'
in_state "$typed,$sent" PENDING
expect_http 200 '' DELETE jobs '{"job_name": "twin"}'
in_state "$typed,$sent" CANCELLED
in_state "$het" PENDING
