#!/usr/bin/env bash
# rest-failover.sh BIN_DIR [folder|etcd]: a token, a stream of events and drover wait outlast their
# controller, and no event is lost or repeated.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"

lay_out "${2:-etcd}" AuthType=auth/slurm
start_site
GATEWAY_RUNNER=(on login setpriv --reuid=65534 --regid=65534 --clear-groups)
CURL=(on login "${CURL[@]}")
start_gateway
TOKEN=$(user scontrol token | cut -d= -f2)
expect_output 'c1 UP,c2 UP' get ping '[.pings[] | "\(.hostname) \(.pinged)"] | join(",")'

follow live.events '?user=user1'
long=$(submit_json '' 'until [ -e go ]; do sleep 0.1; done')
user drover wait "$long" >waited &
waiter=$!
await_event live.events job.started
strike kill c1
short=$(submit_json)
until_true leader_is c2
touch go
wait "$waiter" || fail "drover wait failed: $(<waited)"
expect_output "$long COMPLETED 0:0" cat waited

follow again.events "?user=user1&after=$(events_in live.events .id | head -n 1)"
for job in "$long" "$short"; do
  for file in live.events again.events; do
    await_event "$file" job.ended ".job.job_id == $job"
    expect_output $'job.submitted\njob.started\njob.ended' \
      events_in "$file" "select(.job.job_id == $job and .type != \"job.changed\") | .type"
  done
done
expect_equal "$(events_in live.events .)" "$(events_in again.events .)"
