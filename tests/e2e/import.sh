#!/usr/bin/env bash
# Moving from real Slurm as docs/install.md has it: afterwards Drover shows what Slurm showed.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
saved=$HARNESS/../../moving
columns_of() { head -n 1 "$1" | tr '|' ,; }
past() { sacct -aDP -S 2000-01-01 "$@"; }

expect_match '^7 jobs read; ' drover import --dry-run "$saved/history.txt"
tr '\n' '\r' <"$saved/history.txt" >old-mac.txt
expect_error 'carriage return' drover import --dry-run old-mac.txt
start_cluster FirstJobId=200001

awk -f "$HARNESS/../../../examples/qos-lines.awk" "$saved"/qos{,-rest}.txt | cat - "$saved/dump.cfg" >accounts.cfg
sacctmgr -i load accounts.cfg >/dev/null
for kind in qos:qos qos:qos-rest assoc:associations; do
  file=$saved/${kind#*:}.txt
  expect_equal "$(tail -n +2 "$file" | sort)" "$(sacctmgr -nP show "${kind%:*}" format="$(columns_of "$file")" | sort)"
done

cp "$saved/history.txt" .
expect_error denied as user1 drover import history.txt
expect_match '^7 jobs added; 0 there already; ' drover import history.txt
# Slurm's times are whole seconds and its sums are cut short, and Drover shows a line end as a mark.
columns=$(columns_of "$saved/shown.txt")
expected=$(sed -z 's/\nexit 3/?exit 3/' "$saved/shown.txt" | sed -E 's/\|00:00\.[0-9]{3}\|/|/' | sort)
shown() { past -o "$columns" | sed -E 's/\|00:00\.[0-9]{3}\|/|/' | sort; }
expect_equal "$expected" "$(shown)"
expect_match '^00:00\.03[0-9]$' past -nj 100002 -o TotalCPU

gpu_seconds() { sreport -nP -t seconds -T gres/gpu user top start=2026-01-01 end=2027-01-01 format=login,used; }
expect_match '^user2\|16$' gpu_seconds

# Again, from Windows, and from standard input.
sed 's/$/\r/' history.txt | expect_match '^0 jobs added; 7 there already; ' drover import -
expect_equal "$expected" "$(shown)"
expect_match '^user2\|16$' gpu_seconds

# Few columns, a delimiter of the site's own, and bad rows among good ones.
cat >few.txt <<'END'
JobID^|^User^|^State^|^Start^|^End^|^AllocCPUS
5_3^|^gone^|^CANCELLED by 7^|^2020-01-01T00:00:00^|^2020-01-01T01:00:00^|^4
6^|^gone^|^COMPLETED^|^yesterday^|^2020-01-01T01:00:00^|^4
7^|^gone
8^|^gone^|^RUNNING^|^2020-01-01T00:00:00^|^Unknown^|^4
9^|^gone^|^BOOT_FAIL^|^2020-01-01T00:00:00^|^2020-01-01T00:00:30^|^1
END
expect_status 1 drover import few.txt >out 2>errors
expect_match '^2 jobs added; 0 there already; 1 not ended' cat out
expect_match 'few.txt:3: Start is .yesterday.' cat errors
expect_match 'few.txt:4: it has 2 columns' cat errors
expect_output $'5_3|gone|CANCELLED by 7|04:00:00\n9|gone|NODE_FAIL|00:00:30' past -n -E 2021-01-01 -o JobID,User,State,CPUTime
sacct -P -o JobID,State >plain.txt
expect_error 'lacks User, Start' drover import plain.txt

# A heterogeneous job is whole, also where a batch of rows would end inside it.
{
  echo 'JobID|User|State|Start|End|AllocCPUS'
  for id in $(seq 1001 1999) 3000+{0,1,2}; do echo "$id|gone|COMPLETED|2019-01-01T00:00:00|2019-01-01T01:00:00|1"; done
} >parts.txt
expect_match '^1,002 jobs added' drover import parts.txt
expect_output $'3000+0\n3000+1\n3000+2' sacct -nXP -j 3000 -o JobID
expect_output '3000+1' sacct -nXP -j 3000+1 -o JobID
