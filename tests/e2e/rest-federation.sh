#!/usr/bin/env bash
# A job that runs away from its origin is followed, waited for and cancelled there.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
drover up --dir "$CLUSTER" --clusters a,b >/dev/null
members=$CLUSTER/federation
ln -s "$members/a/log" "$CLUSTER/log"
export SLURM_CONF=$members/a/slurm.conf
start_gateway
TOKEN=$(token)

follow all.events ''
job=$(submit_json 'clusters: "b"' 'sleep 300')
SLURM_CONF=$members/b/slurm.conf drover wait "$job" >waited &
waiter=$!
await_event all.events job.started ".job.job_id == $job"
expect_output b-node1 squeue -h -j "$job" -o %N
expect_output "$job" get "job/$job" '.jobs[].job_id'
expect_http 200 '' DELETE "job/$job"
expect_status 1 wait "$waiter"
expect_match "^$job CANCELLED" cat waited
await_event all.events job.ended '.job.state == "CANCELLED"'
expect_output "b CANCELLED" get "/slurmdb/v0.0.43/jobs?cluster=a,b&step=$job" '.jobs[] | "\(.cluster) \(.state.current[0])"'

kill -KILL "$(<"$members/b/slurmctld.pid")"
warns() { [[ $(get '/slurmdb/v0.0.43/jobs?cluster=a,b' '.warnings[].description') == *'cluster b does not answer'* ]]; }
until_true warns
