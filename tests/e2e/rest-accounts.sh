#!/usr/bin/env bash
# Accounts, users, associations and QOS are changed through the REST API as sacctmgr changes them.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
python3 -c 'import jsonschema' 2>/dev/null || skip 'this test needs python3-jsonschema'
start_cluster
start_gateway
TOKEN=$(token)
db=/slurmdb/v0.0.43
post() { expect_http 200 '' POST "$db/$1" "$2"; }
shown() { sacctmgr -nP show "$@"; }
numbered() { local n=1 name; for name; do echo "$name=$((n += 1))"; done; }
numbered_cpus() { numbered "$@" | sed 's/=/=cpu=/'; }

# Each limit has its own value, so a copy made of an answer shows any field that is mixed up.
qos_counts=(GrpJobs GrpJobsAccrue GrpSubmitJobs GrpWall MaxWall MaxJobsP{U,A} MaxJobsAccrueP{U,A}
  MaxSubmitJobsP{U,A} MinPrioThreshold Priority GraceTime PreemptExemptTime LimitFactor UsageThreshold)
qos_resources=(GrpTRES{,Mins,RunMins} MaxTRES{,PerNode,PU,PA,Mins,RunMinsPU,RunMinsPA} MinTRES)
mapfile -t settings < <(numbered "${qos_counts[@]}" && numbered_cpus "${qos_resources[@]}")
sacctmgr -iQ add qos typed "${settings[@]}" description=same usagefactor=0.5 preempt=normal preemptmode=requeue \
  flags=DenyOnLimit,EnforceUsageThreshold,NoReserve,PartitionMaxNodes,PartitionMinNodes,OverPartQOS,PartitionTimeLimit,RequiresReservation,NoDecay,UsageFactorSafe
expect_http 200 "'id' can't be set" POST "$db/qos" "$(get "$db/qos/typed" '.qos[0].name = "sent"')"
expect_output "$(get "$db/qos/typed" '.qos[] | del(.id, .name)')" get "$db/qos/sent" '.qos[] | del(.id, .name)'

mapfile -t settings < <(numbered {Grp,Max}{Jobs,JobsAccrue,SubmitJobs,Wall} MinPrioThreshold Priority Fairshare &&
  numbered_cpus {Grp,Max}TRES{,Mins,RunMins} MaxTRESPerNode)
sacctmgr -iQ add account top
sacctmgr -iQ add account typed parent=top "${settings[@]}" qos=normal,sent defaultqos=sent
limits_of() { get "$db/association?account=$1" '.associations[] | del(.id, .account, .lineage)'; }
post associations "$(get "$db/association?account=typed" '.associations[0].account = "sent"')"
expect_output "$(limits_of typed)" limits_of sent
cpus() { echo "[{\"type\": \"cpu\", \"count\": $1}]"; }
post accounts_association '{"account": {"description": "stars"}, "association_condition": {"accounts": ["added"], "association": {
  "grpjobs": 2, "grpjobsaccrue": 3, "grpsubmitjobs": 4, "grpwall": 5, "maxjobs": 6, "maxjobsaccrue": 7, "maxsubmitjobs": 8,
  "maxwalldurationperjob": {"set": true, "number": 9}, "minpriothresh": 10, "priority": 11, "fairshare": 12, "parent": "top",
  "grptres": '"$(cpus 2)"', "grptresmins": '"$(cpus 3)"', "grptresrunmins": '"$(cpus 4)"', "maxtresperjob": '"$(cpus 5)"',
  "maxtresminsperjob": '"$(cpus 6)"', "maxtresrunmins": '"$(cpus 7)"', "maxtrespernode": '"$(cpus 8)"',
  "qoslevel": ["normal", "sent"], "defaultqos": "sent"}}}'
expect_output "$(limits_of typed)" limits_of added
expect_output stars shown account added format=description

# Users, by each of the three ways.
body='{"association_condition": {"users": ["ann", "Bob"], "accounts": ["sent"], "wckeys": ["lens"]}, "user": {"adminlevel": ["Operator"]}}'
api GET /openapi.json >openapi.json
python3 "$HARNESS/check_openapi.py" openapi.json post "$db/users_association/" request <<<"$body"
expect_http 200 'Adding User' POST "$db/users_association" "$body"
expect_http 200 'nothing was changed' POST "$db/users_association" "$body"
post users '{"users": [{"name": "cat", "default": {"account": "top"}}, {"name": "dan", "associations": [{"account": "top"}]}]}'
post associations '{"associations": [{"user": "ann", "account": "top", "partition": "gpu", "is_default": true, "shares_raw": 5}]}'
expect_output $'ann|top|Operator\nbob|sent|Operator\ncat|top|None\ndan|top|None' shown user ann,bob,cat,dan format=user,defaultaccount,adminlevel
expect_output 'gpu|5' shown association user=ann account=top format=partition,share
post users "$(get "$db/user/dan" '.users[0] += {name: "don", old_name: "dan", administrator_level: ["Operator"]}')"
expect_output 'don|Operator' shown user dan,don format=user,adminlevel
post accounts '{"accounts": [{"name": "top", "organization": "uni", "coordinators": [{"name": "ann"}, {"name": "bob"}]}]}'
post accounts '{"accounts": [{"name": "top", "coordinators": [{"name": "bob"}, {"name": "cat"}]}]}'
expect_output 'uni|bob,cat' shown account top withcoord format=organization,coordinators

# An answer that is posted back changes only what was edited, so users go on inheriting.
before=$(shown transactions | wc -l)
for kind in accounts users qos associations; do
  expect_http 200 '"warnings":[]' POST "$db/$kind" "$(get "$db/$kind" .)"
done
expect_equal "$before" "$(shown transactions | wc -l)"
post associations "$(get "$db/associations?account=sent" '.associations[0].max.jobs.active.number = 60')"
expect_output 60 shown association user=bob format=maxjobs
post qos '{"qos": [{"name": "sent", "limits": {"max": {"active_jobs": {"count": {"infinite": true}},
  "tres": {"total": [{"type": "gres", "name": "gpu", "count": 4}, {"type": "mem", "count": 2048}]}}}}]}'
expect_output '|gres/gpu=4,mem=2G' shown qos sent format=grpjobs,grptres

expect_http 400 "qos[1]: Field 'limits.colour' is unknown" POST "$db/qos" '{"qos": [{"name": "first"}, {"limits": {"colour": 1}}]}'
expect_output '' shown qos first
expect_http 422 'before qos[1] have taken effect' POST "$db/qos" '{"qos": [{"name": "first"}, {"name": "x", "flags": ["DELETED"]}]}'
expect_http 400 'it has a comma' POST "$db/accounts" '{"accounts": [{"name": "a,b"}]}'
expect_http 400 'Invalid name' POST "$db/accounts" '{"accounts": [{"description": "everybody"}]}'
expect_http 400 "'flags' can't be set" POST "$db/associations" '{"associations": [{"account": "top", "flags": ["DELETED"]}]}'
post associations '{"associations": [{"account": "top", "comment": "PI: Ann"}]}'
expect_output 'PI: Ann' shown association account=top user= format=comment
expect_http 400 'A new user needs' POST "$db/users" '{"users": [{"name": "eve"}]}'
expect_http 422 "doesn't exist" POST "$db/associations" '{"associations": [{"account": "nope", "user": "ann"}]}'

expect_http 400 'Choose associations' DELETE "$db/associations"
expect_http 400 'it is empty' DELETE "$db/associations?account=sent&user="
expect_http 400 '3 associations match' DELETE "$db/association?account=sent"
expect_http 200 'U = ann' DELETE "$db/association?account=sent&user=ann"
expect_output $'\nbob' shown association account=sent format=user
if [[ -e $TOP/etc/passwd ]]; then
  echo 'Bob:*:61009:61001::/:/bin/sh' >>"$TOP/etc/passwd"
  sacctmgr -Qi add user Bob account=sent
  expect_http 200 'U = Bob' DELETE "$db/associations?account=sent&user=Bob"
  expect_output $'\nbob' shown association account=sent format=user
fi
expect_http 200 '"removed_qos":["first"]' DELETE "$db/qos/first"
expect_http 422 'Default QOS' DELETE "$db/qos/sent"
expect_http 404 '' DELETE "$db/account/typed,added"
expect_http 200 '"removed_accounts":["typed"]' DELETE "$db/account/typed"
expect_http 200 '' DELETE "$db/user/don"
expect_http 200 '' DELETE "$db/associations?account=sent"
expect_output $'added\nroot\ntop' shown account format=account
expect_output '' shown user don
