#!/usr/bin/env bash
# --json gives one document for several clusters.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
drover up --dir "$CLUSTER" --clusters a,b >/dev/null
ln -s "$CLUSTER/federation/a/log" "$CLUSTER/log"
export SLURM_CONF=$CLUSTER/federation/a/slurm.conf

prints() { [[ $("${@:3}" --json | jq -c "$2") == "$1" ]]; }
gives() { "${@:3}" --json >answer.json && expect_output "$1" jq -c "$2" answer.json; }

filler=$(submit -M a -J filler --exclusive --wrap 'sleep 600' | cut -d';' -f1)
await "$filler" RUNNING
away=$(submit -J away --exclusive --wrap 'sleep 600')
places='[.jobs[] | [.name, .cluster, .federation_origin, .federation_siblings_active, .job_state[0]]]'
both='[["filler","a","a","a","RUNNING"],["away","b","a","b","RUNNING"]]'
until_true prints "$both" "$places" squeue --federation
# The origin hears of the start after the sibling shows it.
until_true prints '["filler"]' '[.jobs[].name]' squeue --local
gives "$both" "$places" squeue -M a,b
gives '["b","b-node1"]' '.jobs[] | [.cluster, .nodes]' scontrol show job "$away"
gives '["a","b"]' '[.sinfo[].cluster]' sinfo --federation
gives '["a","b"]' '[.shares.shares[].cluster] | unique' sshare -M all
until_true prints '[["filler","a"],["away","b"]]' '[.jobs[] | [.name, .cluster]]' sacct -X --federation
