#!/usr/bin/env bash
# /metrics, as promtool judges it and as Prometheus scrapes it.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
command -v prometheus promtool >/dev/null || skip 'this test needs prometheus'
start_cluster
start_gateway
TOKEN=$(token)

drover wait -q "$(submit --wrap true)"
await "$(submit -p gpu -w g1 -G 3 -c 2 --wrap 'sleep 300')" RUNNING
scontrol update node=g2 state=drain reason=dust
submit -p gpu -G 2 --wrap true >/dev/null
submit -H -a 1-5 -p cpu,gpu --wrap true >/dev/null
sdiag --reset >/dev/null
api GET /metrics >scraped
promtool check metrics <scraped
while read -r line; do grep -qxF "drover_$line" scraped || fail "no $line in: $(<scraped)"; done <<'LINES'
jobs{partition="cpu",state="running"} 0
jobs{partition="gpu",state="running"} 1
jobs_cpus{partition="gpu",state="running"} 2
jobs_gpus{partition="gpu",state="pending"} 2
jobs_pending{partition="(several)",reason="JobHeldUser"} 5
jobs_submitted_total 8
jobs_ended_total{state="completed"} 1
job_wait_seconds_bucket{le="+Inf"} 2
nodes{state="drained"} 1
nodes{state="idle"} 2
nodes{state="mixed"} 1
cpus{state="unavailable"} 16
gpus{state="allocated",type="A100"} 3
gpus{state="idle",type="A100"} 1
gpus{state="unavailable",type="A100"} 4
LINES
expect_match '^drover_scheduler_pass_seconds_count [1-9]' cat scraped
expect_match '^drover_log_commit_seconds_count [1-9]' cat scraped

echo "$TOKEN" >drover.token
{
  echo 'global: {scrape_interval: 1s}'
  awk '/^```$/ { inside = 0 } inside; /^```yaml$/ { inside = 1 }' "$HARNESS/../../../docs/metrics.md"
} | sed "s|/etc/prometheus|$WORK|; s|127.0.0.1:6820|${API#*//}|" >prometheus.yml
prometheus --config.file=prometheus.yml --storage.tsdb.path="$WORK/tsdb" \
  --web.listen-address=127.0.0.1:0 2>prometheus.log &
until_true grep -q 'msg="Listening on"' prometheus.log
server=$(sed -n 's/.*msg="Listening on" address=//p' prometheus.log)
answers() { [[ $(promtool query instant "http://$server" "$1") == *"=> $2 @"* ]]; }
until_true answers 'sum(drover_gpus)' 8
until_true answers 'sum(drover_jobs{state="pending"})' 6

stop_gateway
SLURMRESTD_OPEN_METRICS=1 start_gateway
TOKEN='' expect_http 200 drover_jobs_submitted_total GET /metrics
TOKEN='' expect_http 401 '' GET jobs
