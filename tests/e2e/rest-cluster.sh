#!/usr/bin/env bash
# Nodes, reservations and accounts through the REST API, and every answer against the OpenAPI document.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
python3 -c 'import jsonschema' 2>/dev/null || skip 'this test needs python3-jsonschema'
start_cluster Licenses=solver:2
start_gateway "unix:$WORK/rest.sock"
TOKEN=$(token)
sacctmgr -iQ add qos fast priority=7
sacctmgr -iQ add account science description=stars qos=fast
sacctmgr -iQ add user "$USER" account=science maxjobs=3

expect_output UP get ping '.pings[].pinged'
expect_output 'c1 c2 g1 g2' get nodes '[.nodes[].name] | join(" ")'
expect_output 'g[1-2]' get partition/gpu '.partitions[].nodes.configured'
expect_http 404 'Invalid node name' GET node/nope
expect_http 404 'Invalid partition name' GET partition/nope
expect_http 400 'specify a reason' POST node/c1 '{"state": ["DRAIN"]}'
expect_http 400 "'gres' is unknown" POST node/c1 '{"gres": "gpu:1"}'
expect_http 200 '' POST 'node/c[1-2]' '{"state": ["DRAIN"], "reason": "dust"}'
expect_output 'c[1-2] dust' sinfo -h -t drain -o '%N %E'
expect_http 200 '' POST node/c1 '{"state": "RESUME"}'
expect_http 200 '' POST nodes '{"name": ["g[1-2]"], "comment": "new"}'
expect_output 'g1 g2' get 'nodes?flags=ALL,DETAIL' '[.nodes[] | select(.comment == "new").name] | join(" ")'
expect_http 400 'no node is named' POST nodes '{"comment": "new"}'
expect_http 400 'the path names other' POST node/c1 '{"name": "c2", "comment": "new"}'
expect_http 400 'No changes' POST node/c1 '{"name": "c1", "address": []}'
expect_http 200 'whatever update_time says' GET 'partitions?flags=ALL&update_time=5'
expect_http 400 'Invalid update_time' GET 'nodes?update_time=soon'
expect_http 400 'Invalid flags' GET 'nodes?flags=FEDERATION'
expect_output dust get nodes '.nodes[].reason | select(. != "")'

expect_http 400 'A new reservation needs' POST reservation '{"name": "class"}'
expect_http 200 '' POST reservation "{\"name\": \"class\", \"users\": [\"$USER\"], \"duration\": 60, \"node_list\": [\"g2\"], \"flags\": [\"MAINT\"]}"
expect_http 200 '' POST reservation '{"name": "class", "duration": 90}'
expect_output $'Duration=01:30:00\nNodes=g2' field reservation class Duration Nodes

db=/slurmdb/v0.0.43
expect_output stars get "$db/account/science" '.accounts[].description'
expect_output 7 get "$db/qos/fast" '.qos[].priority.number'
expect_output '3 fast' get "$db/associations?account=science&user=$USER" '.associations[] | "\(.max.jobs.active.number) \(.qos[0])"'
expect_http 404 'Nothing found' GET "$db/account/nope"
expect_output 0 get "$db/account/science?with_assocs=false" '.accounts[].associations | length'
expect_output 'lab root' get "$db/clusters" '.clusters[] | "\(.name) \(.associations.root.account)"'
expect_output "$(sacctmgr -nP show tres)" get "$db/tres" '.TRES[] | "\(.type)|\(.name)|\(.id)"'
expect_output 3 get "$db/diag" '.statistics.RPCs[] | select(.rpc == "REQUEST_UPDATE_ACCOUNTS").count'

api GET /openapi.json >openapi.json
conforms() { python3 "$HARNESS/check_openapi.py" openapi.json "$@" || fail "the $3 of $1 $2 is not as described"; }
body=$(job_json 'partition: "gpu", tres_per_job: "gres/gpu:2", time_limit: {infinite: true}' 'srun true; sleep 300')
conforms post /slurm/v0.0.43/job/submit request <<<"$body"
api POST job/submit "$body" >answer
conforms post /slurm/v0.0.43/job/submit response <answer
job=$(jq .job_id answer)
await "$job" RUNNING
submit -H --wrap true >/dev/null
jq -r '.paths | to_entries[] | select(.value.get.responses["200"].content["application/json"]) | .key' openapi.json >paths
(($(wc -l <paths) > 20)) || fail 'the document lacks operations'
while read -r path; do
  real=$(sed "s/{job_id}/$job/; s/{node_name}/g1/; s/{partition_name}/gpu/; s/{reservation_name}/class/
    s/{account_name}/science/; s/{qos}/fast/; s/{cluster_name}/lab/; s|association/|&?id=1|; s/{name}/$USER/" <<<"$path")
  api GET "$real" '' --fail-with-body >answer || fail "$real: $(<answer)"
  conforms get "$path" response <answer
  TOKEN='' expect_http 401 'scontrol token' GET "$real"
done <paths
api DELETE job/7 | conforms delete '/slurm/v0.0.43/job/{job_id}' response
api POST job/7 '{"nice": 1}' | conforms post '/slurm/v0.0.43/job/{job_id}' response
expect_output true jq '[.paths[][].operationId] | length == (unique | length)' openapi.json

expect_http 200 '' DELETE reservation/class
expect_output '' get reservations '.reservations[]'
for path in /openapi.json /metrics /drover/v1/events; do TOKEN='' expect_http 401 '' GET "$path"; done
# shellcheck disable=SC2119
await_health
expect_http 200 '"UP"' GET ping '' --unix-socket rest.sock
stop_gateway
[[ ! -e rest.sock ]] || fail 'the socket is left'

start_gateway -s openapi/slurmdbd -d v0.0.43 -a rest_auth/jwt
expect_http 404 '' GET ping
expect_http 200 '' GET "$db/ping"
expect_error "'v0.0.40' is not supported" slurmrestd -d v0.0.40 127.0.0.1:0
expect_error 'the list is empty' slurmrestd -s '' 127.0.0.1:0
expect_error 'is not HOST:PORT' slurmrestd 6820
kill_daemon slurmctld TERM
is_unhealthy() { [[ $(TOKEN='' api GET /health) == 'no controller answers' ]]; }
until_true is_unhealthy
