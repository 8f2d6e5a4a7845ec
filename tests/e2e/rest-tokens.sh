#!/usr/bin/env bash
# Tokens: whose they are, what they may touch and see, and the site's own keys.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
start_cluster PrivateData=jobs,usage,users,accounts,nodes
GATEWAY_RUNNER=(setpriv --reuid=65534 --regid=65534 --clear-groups)
start_gateway
sacctmgr -iQ add account science maxjobs=9
sacctmgr -iQ add user user1,user2 account=science
one=$(as user1 scontrol token | cut -d= -f2)
two=$(token username=user2)
root=$(token)
db=/slurmdb/v0.0.43

TOKEN=$two follow two.events ''
TOKEN=$one
job=$(submit_json '' 'id -un; sleep 300')
await_file "slurm-$job.out"
expect_output user1 cat "slurm-$job.out"

TOKEN=$two
expect_http 403 'denied' DELETE "job/$job"
expect_http 403 'denied' DELETE "job/$job?signal=STOP&flags=FULL_JOB"
expect_http 403 '' POST "job/$job" '{"name": "mine"}'
expect_http 403 '' POST "job/$job" '{"hold": true}'
api DELETE jobs '{"user_name": "user1"}' >/dev/null
expect_output 'sbatch RUNNING' squeue -h -j "$job" -o '%j %T'
expect_http 404 '' GET "job/$job"
expect_http 404 '' GET "$db/job/$job"
expect_output '' get jobs '.jobs[]'
expect_output user2 get "$db/users" '.users[].name'
expect_output '' get "$db/accounts" '.accounts[]'
expect_output 'user2 9' get "$db/associations" '.associations[] | "\(.user) \(.max.jobs.active.number)"'
expect_http 403 'denied' POST "$db/qos" '{"qos": [{"name": "mine"}]}'
expect_http 403 'denied' POST "$db/users" '{"users": [{"name": "user2", "administrator_level": ["Operator"]}]}'
expect_http 403 'denied' POST "$db/associations" '{"associations": [{"account": "science", "user": "user2", "max": {"jobs": {"active": 99}}}]}'
expect_http 403 'denied' DELETE "$db/user/user2"
expect_http 404 '' DELETE "$db/user/user1"
expect_http 403 '' GET nodes
expect_http 403 '' POST node/c1 '{"comment": "mine"}'
expect_http 403 '' GET reconfigure
expect_equal 0 "$(api GET /metrics | grep -cE '^drover_(jobs|nodes)\{')"
scontrol update node=c2 state=drain reason=private
own=$(submit_json)
await_event two.events job.ended
expect_equal "$own" "$(events_in two.events 'select(.type != "stream.ready") | .job.job_id' | sort -u)"

expect_http 401 "not that of 'user1'" DELETE "job/$job" '' -H 'X-SLURM-USER-NAME: user1'
expect_http 200 '"user":"user2"' GET ping '' -H 'X-SLURM-USER-NAME: user2'
expect_http 401 'two tokens' GET ping '' -H "Authorization: Bearer $one"
TOKEN=$root expect_http 403 '' DELETE "job/$job" '' -H 'X-SLURM-USER-NAME: user2'
TOKEN=$root expect_http 200 '"user":"user1"' DELETE "job/$job" '' -H 'X-SLURM-USER-NAME: user1'
expect_error 'only root and SlurmUser' as user2 scontrol token username=user1
expect_error 'has no user' scontrol token username=nope
expect_error 'Invalid lifespan' scontrol token lifespan=soon

# A stream ends with its token.
for lifespan in 3 10 30 90; do # On a busy host, it may expire before it is used.
  TOKEN=$(token "lifespan=$lifespan")
  api GET /drover/v1/events >short.events
  if has_event short.events stream.ready; then break; fi
done
has_event short.events stream.end '.reason | contains("expired")'
expect_http 401 expired GET ping

kill_daemon slurmctld
start_daemons
TOKEN=$one expect_http 200 '' GET jobs

# It gives up root and root's groups, and a user whom no file lists will do, as systemd's dynamic one.
identity() { grep -E '^(Uid|Gid|Groups):' "/proc/$GATEWAY/status" | cut -f2- | xargs; }
GATEWAY_RUNNER=(setpriv --groups=4)
for choice in '-u user1:61001 61001' '-u user1 -g user2:61001 61002' '-u user1 -g root:61001 0' '-u 61999 -g 61998:61999 61998'; do
  stop_gateway
  read -r uid gid <<<"${choice#*:}"
  # shellcheck disable=SC2086
  start_gateway ${choice%:*}
  expect_output "$uid $uid $uid $uid $gid $gid $gid $gid $gid" identity
  TOKEN=$two expect_http 200 '"user":"user2"' GET jobs
done
expect_error 'cannot change to user user2' as user1 slurmrestd -u user2 127.0.0.1:0

# The site's keys, with tokens that are made elsewhere.
base64url() { basenc --base64url -w0 | tr -d =; }
# signed HEADER CLAIMS OPENSSL_OPTION...
signed() {
  local text
  text=$(printf %s "$1" | base64url).$(printf %s "$2" | base64url)
  echo "$text.$(printf %s "$text" | openssl dgst -sha256 -binary "${@:3}" | base64url)"
}
secret=$(openssl rand -hex 20)
(umask 077 && echo "$secret" >"$CLUSTER/jwt.key")
openssl genrsa -out rsa.pem 2048 2>/dev/null
modulus=$(openssl rsa -in rsa.pem -noout -modulus | cut -d= -f2 | basenc --base16 -d | base64url)
echo "{\"keys\": [{\"kty\": \"RSA\", \"kid\": \"k\", \"n\": \"$modulus\", \"e\": \"AQAB\"}]}" >"$CLUSTER/jwks.json"
write_config AuthAltTypes=auth/jwt AuthAltParameters=jwt_key=jwt.key,jwks=jwks.json,userclaimfield=login,max_token_lifespan=60
scontrol reconfigure
is_refused() { [[ $(TOKEN=$1 api GET diag) == *"$2"* ]]; }
until_true is_refused "$one" 'not signed with a key of this cluster'

later="\"exp\": $((EPOCHSECONDS + 600))"
hs256() { signed '{"alg": "HS256"}' "{$1}" -hmac "$secret"$'\n'; }
TOKEN=$(hs256 "$later, \"sun\": \"user1\"") expect_http 200 '"user":"user1"' GET diag
TOKEN=$(signed '{"alg": "RS256", "kid": "k"}' "{$later, \"login\": \"user2\"}" -sign rsa.pem) \
  expect_http 200 '"user":"user2"' GET diag
TOKEN=$(hs256 '"sun": "user1"') expect_http 401 'no expiry' GET diag
TOKEN=$(hs256 "$later, \"nbf\": $((EPOCHSECONDS + 500)), \"sun\": \"user1\"") expect_http 401 'not yet valid' GET diag
TOKEN=$(hs256 "$later, \"sun\": \"0\"") expect_http 401 'has no user' GET diag
TOKEN=$(signed '{"alg": "none"}' "{$later, \"sun\": \"user1\"}" -hmac '') expect_http 401 algorithm GET diag
TOKEN=$(signed '{"alg": "RS256", "kid": "k"}' "{$later, \"sun\": \"user1\"}" -hmac '') expect_http 401 'not signed' GET diag
TOKEN=nonsense expect_http 401 'no JSON Web Token' GET diag
expect_error 'max_token_lifespan is 60' as user1 scontrol token
expect_match '^SLURM_JWT=ey' as user1 scontrol token lifespan=60

write_config AuthAltParameters=jwt_key=jwt.key,disable_token_creation
scontrol reconfigure
expect_error disable_token_creation as user1 scontrol token
chmod 644 "$CLUSTER/jwt.key"
key_is_refused() { [[ $(scontrol token 2>&1) == *'chmod 600'* ]]; }
until_true key_is_refused
write_config AuthAltParameters=jwt_keys=x
expect_error "'jwt_keys=x' is not one of" scontrol reconfigure
