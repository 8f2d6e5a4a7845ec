#!/usr/bin/env bash
# recorded_case.sh BIN_DIR NAME: runs tests/recorded/NAME.sh on a fresh cluster. What it prints must
# equal NAME.out, which is Slurm's answer, once job ids, times and folders are masked. The answers of
# plus-* are specified, since those cases ask for more than Slurm does.
# In a case, `# user: root` runs it as root, and each `# conf: LINE` adds to slurm.conf. With
# `# up: --sibling` it has MUNGE, MariaDB, slurmdbd and a second cluster.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/harness.sh"
recording=$HARNESS/../../recorded/$2

# A masked id is as wide as a real one, so that alignment is still checked.
mask() {
  perl -pe 'BEGIN { ($work, $dir) = splice @ARGV }
    s/\Q$work/<WORK>/g; s/\Q$dir/<DIR>/g; s/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/<TIME>/g;
    s{(?<!\d)100\d{3}(?!\d)}{$ids{$&} //= sprintf "JOB%03d", ++$count}ge' "$WORK" "$CLUSTER"
}

mapfile -t settings < <(sed -n 's/^# conf: //p' "$recording.sh")
runner=()
if grep -q '^# up: --sibling' "$recording.sh"; then
  # shellcheck source=tests/e2e/lib/site.sh
  source "$HARNESS/site.sh"
  start_site "${settings[@]}"
  slurmd -N c2
  start_sibling
  until_true node_is_idle c2
else
  if grep -qE '^# user: root|\b(user[12]|ctl)\b' "$recording".{sh,out}; then
    needs_root
    grep -q '^# user: root' "$recording.sh" || runner=(as user1)
  fi
  start_cluster "${settings[@]}"
fi
cat "$HARNESS/waits.sh" "$recording.sh" >"$TOP/case.sh"
"${runner[@]}" env PATIENCE=150 bash "$TOP/case.sh" </dev/null >"$TOP/output" || true
mask <"$TOP/output" | diff -u --label expected --label got "$recording.out" - ||
  fail "$2 differs from its recording"
