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
expect_output "$job user1 science" get "$db/jobs?start_time=now-1day" '.jobs[] | "\(.job_id) \(.user) \(.account)"'
expect_output 'root science' get "$db/accounts" '[.accounts[].name] | join(" ")'
expect_output true get "$db/ping" '.pings[].responding'
TOKEN=$(token username=user2)
expect_http 404 '' GET "$db/job/$job"
expect_output user2 get "$db/users" '.users[].name'
expect_http 403 denied POST "$db/accounts" '{"accounts": [{"name": "mine"}]}'
TOKEN=$(token) expect_http 200 '' POST "$db/accounts" '{"accounts": [{"name": "arts"}]}'
expect_output arts sacctmgr -nP show account arts format=account

# The dashboard must not pass an operator's report on, although slurm.conf hides nothing.
page_of() {
  local TOKEN proof
  TOKEN=$(token "username=$1")
  proof=$(api POST /ui/v1/sign-in '' -c cookies | jq -r .proof)
  api GET "/ui/v1/$2" '' -b cookies -H "X-Drover-Proof: $proof" --fail-with-body
}
users_in_dashboard() { page_of "$1" usage | jq -c '[.problem, .used[].user]'; }
expect_match '"id":"batch"' page_of user1 "jobs/$job/efficiency"
TOKEN=$(token username=user1)
submit_json '' 'sleep 600' >/dev/null
has_usage() { [[ $(sreport -nP cluster account start=now-1day end=now format=login) == *user1* ]]; }
until_true has_usage
expect_match user1 users_in_dashboard root
seen=$(users_in_dashboard user2)
[[ $seen != *user1* ]] || fail "user2 sees the usage of $seen"

kill_daemon slurmdbd
expect_http 503 'Unable to contact slurmdbd' GET "$db/qos"
expect_http 200 '' GET jobs
start_server
until_true api GET "$db/qos" '' --fail
expect_output normal get "$db/qos" '.qos[].name'
