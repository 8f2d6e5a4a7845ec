#!/usr/bin/env bash
# drover simulate, on a log that is written here and on what sacct says of a real cluster.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

cat >log.swf <<'END'
; Computer: <script>alert(1)</script>
; MaxProcs: 4
1  0 -1 100 -1 -1 -1 4 100 -1 1 1 1 -1 -1 -1 -1 -1
2 10 -1   5 -1 -1 -1 2  60 -1 1 2 1 -1 -1 -1 -1 -1
3 10 -1   5 -1 -1 -1 6  60 -1 1 2 1 -1 -1 -1 -1 -1
END
drover simulate --trace log.swf --policy easy --json --report report.html >figures.json 2>errors
expect_equal "" "$(cat errors)" "progress belongs on terminals only"
for line in '"jobs": 2' '"mean_wait_s": 45' '"max_wait_s": 90' '"mean_bounded_slowdown": 5.25'; do
  expect_match "^  $line,\$" cat figures.json
done
expect_output 4 grep -c '<svg' report.html
expect_status 1 grep -E '<script|nan|inf\b' report.html
expect_match '^1 job never ran \(3\)' drover simulate --trace log.swf
expect_match '"max_wait_s": 0' drover simulate --trace - --processors 12 --policy best --json <log.swf

expect_error "--trace FILE is needed" drover simulate
expect_error "use easy or best" drover simulate --trace log.swf --policy fast
expect_error "--processors" drover simulate --trace log.swf --processors 0
expect_error "no job ran" drover simulate --trace log.swf --processors 1
expect_error "would overwrite" drover simulate --trace log.swf --report ./log.swf
expect_error "missing.swf" drover simulate --trace missing.swf
echo '4 11 -1 soon -1 -1 -1 6 60 -1 1 2 1 -1 -1 -1 -1 -1' >>log.swf
expect_error "log.swf:6: field 4" drover simulate --trace log.swf

start_cluster
await "$(submit -p gpu --gres=gpu:2 --wrap 'srun true')" COMPLETED
await "$(submit -N2 --wrap true)" COMPLETED
scancel "$(submit --hold --wrap true)"
sacct -P -a -S now-1day -o JobID,User,Account,Partition,QOS,Submit,Start,End,Timelimit,State,AllocTRES >history
drover simulate --trace history --config "$SLURM_CONF" >replayed
expect_match '^Trace +history: 2 jobs' cat replayed
expect_match '^GPUs +Jobs' cat replayed
expect_match '^Passed over, steps: 3\.' cat replayed
{
  sacctmgr -i add qos narrow MaxTRES=node=1
  sacctmgr -i modify cluster lab set MaxTRES=node=1 QOS=normal,narrow
  sacctmgr dump lab file=accounts
} >/dev/null
echo AccountingStorageEnforce=limits | cat "$SLURM_CONF" - >strict.conf
expect_match 'AssocMaxNodePerJobLimit' drover simulate --trace history --config strict.conf --accounts accounts
expect_match '^No limit holds' drover simulate --trace history --config "$SLURM_CONF" --accounts accounts
expect_error "would overwrite" drover simulate --trace history --config strict.conf --accounts accounts --report accounts
expect_error "history: Problem with line(1)" drover simulate --trace history --config strict.conf --accounts history
expect_error "give --processors or --config" drover simulate --trace history
