#!/usr/bin/env bash
# Which jobs sacct lists: at once, by filter, by time window, and in arrays.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# sacct lists jobs since midnight, so the test takes place at about noon.
TZ=NOON$(($(date +%-H) - 12))
start_cluster

ids() { sacct -nXP -o JobID "$@" | xargs; }

array=$(submit -J array -a 1-3 --wrap "exit \$((SLURM_ARRAY_TASK_ID % 2))")
wide=$(submit -J wide -p gpu -N2 -t 5 -C 'big&ib' -A chem --wckey=key --wrap 'srun true')
await_record "$array"
await_record "$wide"
running=$(submit -J running -w c2 --wrap 'sleep 100')
held=$(submit -H -a 0-9%2 --wrap true)
after=$(submit -d "afterok:$running" --wrap true)
await "$running" RUNNING
tasks="${array}_1 ${array}_2 ${array}_3"

# Jobs that are not eligible are listed only by id.
expect_output "$tasks $wide $running" ids
expect_output "${held}_[0-9%2]|PENDING|JobHeldUser|Unknown|None assigned
$after|PENDING|Dependency|Unknown|None assigned" sacct -nP -j "$after" --job "$held" -o JobID,State,Reason,Start,NodeList
expect_output "$after" ids -j "$held,$after" -R dependency

expect_output "${array}_2|COMPLETED|0:0
${array}_2.batch|COMPLETED|0:0" sacct -bnP -j "${array}_2"
expect_output "${array}_1 ${array}_3" ids -j "${array}_[1,3]"
expect_output "${held}_4" ids -j "${held}_4"
expect_output "${held}_8 ${held}_9" ids -j "${held}_[8-20]" --array
expect_output "$wide.0" sacct -nP -o JobID -j "$wide.0"
expect_output "" sacct -n -j "$wide.extern"
expect_output "" sacct -n -j 999
long=$(submit -H -a 1,4,7,10,13,500 --wrap true)
SLURM_BITSTR_LEN=10 expect_output "${long}_[1,4,7,...]" ids -j "$long"

for filter in --name=WIDE -rgpu -Achem -Wkey -Ng2 -i2 -I2-1k -k5 -Cib; do
  expect_output "$wide" ids "$filter"
done
expect_output "$tasks $running" ids -k 6 -K 2:00:00 -q normal -g "$(id -g)" -M all
expect_output "" ids -u 4000000123

expect_output "$running" ids -s R
expect_output "${array}_1 ${array}_3" ids -s failed -S now-1hour -E now
expect_output "${array}_2" ids -s CD -j "$array"
expect_output "" ids -s OOM -S now-1hour -E now
expect_output "" ids -s F -S now-1hour
expect_output "" ids -S now-2hours -E now-1hour
expect_output "$running|2090-01-01T00:00:00|2090-01-01T00:10:00|00:10:00" \
  sacct -nXPT -S 2090-01-01 -E 2090-01-01T00:10 -o JobID,Start,End,Elapsed

# Workflow engines take a job that sacct does not list for a finished one.
for _ in $(seq 50); do
  job=$(submit -o /dev/null --wrap true)
  expect_output "$job" ids -j "$job"
done
