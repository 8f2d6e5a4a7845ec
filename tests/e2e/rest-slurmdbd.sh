#!/usr/bin/env bash
# With MUNGE and slurmdbd: the controller vouches for a token's user, whose PrivateData holds there.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/site.sh
source "$HARNESS/site.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
write_server_config PrivateData=jobs,users
start_site
GATEWAY_RUNNER=(setpriv --reuid=65534 --regid=65534 --clear-groups)
start_gateway
sacctmgr -iQ add account science
sacctmgr -iQ add user user1,user2 account=science
db=/slurmdb/v0.0.43

TOKEN=$(token username=user1)
job=$(submit_json)
expect_output "$job COMPLETED 0:0" as user1 drover wait "$job"
expect_output "$job user1 science" get "$db/jobs" '.jobs[] | "\(.job_id) \(.user) \(.account)"'
expect_output 'root science' get "$db/accounts" '[.accounts[].name] | join(" ")'
expect_output true get "$db/ping" '.pings[].responding'
TOKEN=$(token username=user2)
expect_http 404 '' GET "$db/job/$job"
expect_output user2 get "$db/users" '.users[].name'

kill_daemon slurmdbd
expect_http 503 'Unable to contact slurmdbd' GET "$db/qos"
expect_http 200 '' GET jobs
start_server
expect_output normal get "$db/qos" '.qos[].name'
