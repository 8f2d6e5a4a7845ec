#!/usr/bin/env bash
# slurmrestd over TLS, and what it refuses for its size.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
start_cluster
TOKEN=$(token)
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj "/CN=$1" \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$1.key" -out "$1.pem" 2>/dev/null
}
certify first
certify second
expect_error 'cannot use the key in second.key' slurmrestd --tls-cert first.pem --tls-key second.key 127.0.0.1:0
expect_error 'nope.pem: No such file' slurmrestd --tls-cert nope.pem --tls-key first.key 127.0.0.1:0
expect_error 'needs both' slurmrestd --tls-cert first.pem 127.0.0.1:0

cp first.pem live.pem
cp first.key live.key
start_gateway --tls-cert live.pem --tls-key live.key
export CURL_CA_BUNDLE=$WORK/first.pem
follow all.events ''
expect_status 60 api GET /health '' --cacert second.pem
API=${API/https/http} expect_error curl: api GET /health

# Larger than a record of TLS, in both directions.
job_json 'hold: true' | jq '.job.script += "\n" + "#" * 900000' >large.json
job=$(api POST job/submit @large.json | jq .job_id)
(($(scontrol write batch_script "$job" - | wc -c) > 900000)) || fail 'the script was cut'
expect_output 3.0.3 get /openapi.json .openapi

head -c 9000000 /dev/zero >huge
# curl waits for leave to send, and a stranger gets none.
patient=(--expect100-timeout 100 -H 'Expect: 100-continue')
expect_http 413 'body may have' POST job/submit @huge "${patient[@]}"
expect_output '401 0' "${CURL[@]}" "${patient[@]}" --json @large.json -o /dev/null \
  -w '%{http_code} %{size_upload}' "$API/slurm/v0.0.43/job/submit"
# A sender that is slow to finish may find the connection closed before it reads the refusal.
is_too_long() { [[ $(api POST job/submit @huge -H 'Transfer-Encoding: chunked') == *'body may have'* ]]; }
until_true is_too_long
expect_http 431 'head may have' GET ping '' -H "X-Filler: $(printf %020000d 0)"
jq -nc '{job: {argv: [range(100001)]}}' >many.json
expect_http 400 'more than 100000 values' POST job/submit @many.json

cp second.pem live.pem
kill -HUP "$GATEWAY"
until_true grep -q 'keeping the old certificate' "$CLUSTER/log/slurmrestd.log"
await_health
cp second.key live.key
kill -HUP "$GATEWAY"
await_health --cacert second.pem
scancel "$job"
await_event all.events job.ended
stop_gateway

# One user's bodies can't take all the memory, and the user's other requests go on meanwhile.
start_gateway
# Sets $status, and leaves the connection open.
announce_body() {
  exec {stream}<>"/dev/tcp/127.0.0.1/${API##*:}"
  printf 'POST /slurm/v0.0.43/job/submit HTTP/1.1\r\nAuthorization: Bearer %s\r\n%s\r\n\r\n' \
    "$TOKEN" $'Content-Length: 8000000\r\nExpect: 100-continue' >&"$stream"
  read -r -u "$stream" _ status _
}
announce_body
expect_equal 100 "$status"
is_put_off() { announce_body && ((status == 429)); }
until_true is_put_off
expect_http 200 '' GET jobs
stop_gateway

# One user's streams can't take every connection.
start_gateway
streams=()
for _ in {1..128}; do
  exec {stream}<>"/dev/tcp/127.0.0.1/${API##*:}"
  printf 'GET /drover/v1/events HTTP/1.1\r\nAuthorization: Bearer %s\r\n\r\n' "$TOKEN" >&"$stream"
  read -r -u "$stream" _ status _
  expect_equal 200 "$status"
  streams+=("$stream")
done
expect_http 429 'under way' GET ping
await_health
for stream in "${streams[@]}"; do exec {stream}>&-; done
until_true api GET ping '' --fail
