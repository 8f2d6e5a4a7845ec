#!/usr/bin/env bash
# What sacct, sreport and sdiag say of how jobs were scheduled.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster Licenses=solver:4 AccountingStorageTRES=license/solver PriorityWeightQOS=1000
me=$(id -un)
sacctmgr -i add qos high priority=10 >/dev/null
sacctmgr -i add account sci qos=normal,high >/dev/null
sacctmgr -i add user "$me" account=sci >/dev/null
association=$(sacctmgr -nP show assoc account=sci user="$me" format=id)
qos=$(sacctmgr -nP show qos high format=id)
show() { sacct -nXP -j "$1" -o "$2"; }
ids() { sacct -nXP -S now-1day -o JobID "$@" | xargs; }
report() { sreport -nP -t seconds "$@" start=now-1day end=now; }

first=$(submit -A sci -q high -L solver:2 -w c1 -n 8 -t 60 --wrap 'sleep 600')
await "$first" RUNNING
expect_output "$association|high|$qos|1000|solver:2|SchedMain,StartReceived" \
  show "$first" AssocID,QOS,QOSRAW,Priority,Licenses,Flags
expect_output billing=8,cpu=8,license/solver=2,mem=8000M,node=1 show "$first" AllocTRES
expect_output "$first" ids -x "$association"
expect_output '' ids -x 9999

wide=$(submit -N 2 --exclusive -t 60 --wrap true)
short=$(submit -t 1 --wrap true)
await "$short" COMPLETED
expect_output SchedBackfill,StartReceived show "$short" Flags
expect_output "$short" ids --flags=SchedBackfill
expect_output "$first" ids --flags=SchedMain
expect_output '' ids --flags=SchedSubmit
expect_error 'Invalid job flag' sacct --flags=x
expect_match 'backfilled jobs \(since last slurm start\): 1$' sdiag
expect_match $'^\tDepth Mean: [1-9]' sdiag
has_figure() { [[ $(report cluster utilization format="$1") == [1-9]* ]]; }
until_true has_figure planned
expect_match '^00:[0-9:]*[1-9]' show "$wide" Planned
scancel "$wide" "$first"

scontrol create reservation reservationname=course users="$me" nodes=g1 starttime=now duration=60 >/dev/null
scontrol create reservation reservationname=work users="$me" nodes=g2 starttime=now duration=60 \
  flags=maint >/dev/null
reserved=$(submit -p gpu -t 5 --reservation=course --wrap 'sleep 600')
await "$reserved" RUNNING
expect_match '^course\|course\|[1-9]' show "$reserved" Reservation,ReqReservation,ReservationId
expect_output "$reserved" ids --reservation=course
until_true has_figure planneddown
expect_output 'course|g1|cpu|16
work|g2|cpu|16' report reservation utilization format=name,nodes,tresname,trescount
is_used() { [[ $(report reservation utilization names=course format=allocated) == [1-9]* ]]; }
until_true is_used

late=$(submit -H -t 1 --deadline=now+65 --wrap true)
await "$late" DEADLINE
expect_output "$late" ids -s DEADLINE -E now
