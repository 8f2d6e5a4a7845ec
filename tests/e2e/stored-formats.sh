#!/usr/bin/env bash
# What each version of the formats has stored still opens whole: the commands answer as they did then,
# the job whose end only the spool knew is recorded, and the waiting jobs run.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/stored/lib.sh
source "$HARNESS/../../stored/lib.sh"
main_is_empty() { local jobs && jobs=$(squeue -h -p main) && [[ -z $jobs ]]; }
recorded() { sacct -anXP -S 2025-01-01 --name "$1" -o State,ExitCode; }

for archive in "$STORED"/*/{folder,etcd,slurmdbd,federation}.tar.xz; do
  form=$(basename "$archive" .tar.xz)
  echo "${archive#"$STORED"/}"
  settle_in "$form"
  tar -C "$SITE" -xf "$archive"
  case $form in
    etcd) etcdctl snapshot restore "$SITE/etcd.db" --data-dir "$TOP/etcd" &>/dev/null && start_lone_etcd ;;
    slurmdbd | federation) start_database && mariadb --no-defaults <"$SITE/mariadb.sql" && slurmdbd ;;
  esac
  : >"$CLUSTER/log/slurmctld.log"
  slurmctld
  # slurmdbd has part of the history only once the controller has found it.
  ! has_server "$form" || until_true sh -c 'sacct -aX -S 2025-01-01 | grep spooled'
  expect_output "$(<"${archive%.tar.xz}.txt")" answers "$form"
  expect_status 1 grep -E 'error:|cutting off|history is older' "$CLUSTER/log/slurmctld.log"

  install -m 666 /dev/null ran
  slurmd -N n1
  scontrol release "$(squeue -h -n early,late,early-task,late-task -o %F | paste -sd,)"
  for job in $(squeue -h -n early-timed,late-timed -o %i); do scontrol update JobId="$job" StartTime=now; done
  (until_true main_is_empty) || fail "jobs hang: $(squeue)"
  expect_equal "$(printf '%s kept\n' {early,late}{,-after,-task1,-task2,-timed} | sort)" "$(sort ran)"
  expect_output 'FAILED|7:0' recorded spooled
  expect_output $'COMPLETED|0:0\nCOMPLETED|0:0' recorded early,late

  # No id is given out again.
  highest=$(sacct -anXP -S 2025-01-01 -E 2100-01-01 -o JobIDRaw | sort -n | tail -n 1)
  (($(submit -H --wrap true) > highest)) || fail 'an id was used again'
  kill_daemon n1
  stop_all "$form"
done
