# shellcheck shell=bash
# slurmrestd on a free port of loopback, and requests to it. Source it after harness.sh.
#
#   start_gateway [ARGUMENT...]      Sets API and GATEWAY, its pid. GATEWAY_RUNNER comes before the command.
#   stop_gateway
#   token [WORD...]                  From scontrol token, for `TOKEN=$(token)`.
#   api METHOD PATH [BODY]           With $TOKEN. A PATH without a first slash is under /slurm/v0.0.43/.
#   get PATH FILTER                  The answer through jq -rc.
#   submit_json [FIELDS [COMMAND]]   Prints the job's id. FIELDS are members of a JSON object.
#   expect_http STATUS TEXT METHOD PATH [BODY]
#   await_health [CURL_OPTION...]
#   follow FILE QUERY [CURL_OPTION...]   Events into FILE, in the background. Sets FOLLOWER.
#   events_in FILE FILTER            The events' objects through jq -rc.
for program in curl jq; do
  command -v "$program" >/dev/null || skip "this test needs $program"
done
CURL=(curl --noproxy '*' -sS)
GATEWAY_RUNNER=()
export no_proxy='*'

# shellcheck disable=SC2120
start_gateway() {
  local log=$CLUSTER/log/slurmrestd.log
  : >"$log"
  "${GATEWAY_RUNNER[@]}" slurmrestd 127.0.0.1:0 "$@" 2>>"$log" &
  GATEWAY=$!
  until_true grep -q 'listening on' "$log"
  API=$(grep -om1 'http.*' "$log")
}

stop_gateway() {
  kill "$GATEWAY"
  wait "$GATEWAY" || fail "slurmrestd ended with status $?"
}

# shellcheck disable=SC2120
token() { scontrol token "$@" | sed 's/^SLURM_JWT=//'; }

api() {
  local path=$2
  [[ $path == /* ]] || path=/slurm/v0.0.43/$path
  "${CURL[@]}" -g -X "$1" ${TOKEN:+-H "X-SLURM-USER-TOKEN: $TOKEN"} ${3:+--json "$3"} "$API$path" "${@:4}"
}

get() { api GET "$1" '' --fail-with-body | jq -rc "$2"; }

job_json() {
  jq -nc --arg folder "$WORK" --arg command "${2:-true}" \
    '{job: ({current_working_directory: $folder, environment: ["PATH=" + env.PATH],
             script: ("#!/bin/bash\n" + $command)} + {'"${1:-}"'})}'
}

# shellcheck disable=SC2120
submit_json() {
  local answer
  answer=$(api POST job/submit "$(job_json "$@")" --fail-with-body) || fail "not submitted: $answer"
  jq .job_id <<<"$answer"
}

expect_http() {
  local answer
  answer=$(api "$3" "$4" "${5:-}" -w '%{http_code}' "${@:6}") || fail "no answer to $3 $4"
  [[ ${answer: -3} == "$1" && $answer == *"$2"* ]] || fail "not $1 with \"$2\" for $3 $4: $answer"
}

# /health gives the controller only two seconds, which a busy host may not.
await_health() { TOKEN='' until_true api GET /health '' --fail "$@"; }

follow() {
  "${CURL[@]}" -N -H "Authorization: Bearer $TOKEN" "$API/drover/v1/events$2" "${@:3}" >"$1" &
  FOLLOWER=$!
  export FOLLOWER
  until_true grep -q '^event: stream.ready' "$1"
}

# The last line may be half written.
events_in() { sed -n 's/^data: //p' "$1" | jq -Rrc "fromjson? | $2"; }
has_event() { [[ -n $(events_in "$1" "select(.type == \"$2\" and (${3:-true}))") ]]; }
# await_event FILE TYPE [CONDITION]
await_event() { until_true has_event "$@"; }
