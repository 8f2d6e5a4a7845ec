#!/usr/bin/env bash
# Reservations as scontrol makes, shows, changes and deletes them, and what their end does to jobs.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster Licenses=solver:3 'PartitionName=booked Nodes=g[1-2] ReqResv=YES'

later=(StartTime=2090-01-02T08:00 Duration=90 Users="$USER")
expect_output "Reservation created: ${USER}_1" scontrol create res "${later[@]}" NodeCnt=1 \
  PartitionName=gpu Features='big&ib' Licenses=solver:2 Flags=weekly,static_alloc
expect_output "Reservation updated." scontrol update Reservation="${USER}_1" Duration+=30 Flags-=weekly Nodes+=c2
kill_daemon slurmctld
start_daemons
expect_output "ReservationName=${USER}_1 StartTime=2090-01-02T08:00:00 EndTime=2090-01-02T10:00:00 Duration=02:00:00
   Nodes=c2,g1 NodeCnt=2 CoreCnt=24 Features=big&ib PartitionName=gpu Flags=SPEC_NODES,STATIC
   TRES=cpu=24
   Users=$USER Groups=(null) Accounts=(null) Licenses=solver:2 State=INACTIVE BurstBuffer=(null)
   MaxStartDelay=(null)" scontrol show res

expect_error "overlaps with another reservation" scontrol create res "${later[@]}" Nodes=ALL
expect_error "CoreCnt is not supported" scontrol create res "${later[@]}" CoreCnt=2
expect_error "TIME_FLOAT is not supported" scontrol create res "${later[@]}" Nodes=c1 Flags=time_float
expect_error "Invalid user id" scontrol create res "${later[@]}" Nodes=c1 Users=no-such-user
expect_error "An end time or duration must be given" scontrol create res StartTime=now
expect_error "Requested reservation is invalid" sbatch --reservation=none --wrap true
expect_error "takes only jobs with --reservation" sbatch -p booked --wrap true

waiting=$(submit -p booked --reservation="${USER}_1" --wrap true)
expect_error "Requested reservation is in use" scontrol delete ReservationName="${USER}_1"
scancel -R "${USER}_1"
in_state "$waiting" CANCELLED
scontrol delete ReservationName="${USER}_1"

scontrol create ReservationName=repair StartTime=now Duration=60 Users="$USER" Nodes=c2 Flags=maint >/dev/null
expect_output $'State=IDLE+MAINTENANCE+RESERVED\nReservationName=repair' field node c2 State ReservationName
expect_error "reservation repair has too few nodes" sbatch --reservation=repair -N2 --wrap true
running=$(submit --reservation=repair --exclusive -L solver --wrap 'sleep 100')
waiting=$(submit --reservation=repair --wrap true)
await "$running" RUNNING
expect_output $'NodeList=c2\nReservation=repair\nLicenses=solver:1' field job "$running" NodeList Reservation Licenses
expect_output "LicenseName=solver Total=3 Used=1 Free=2 Reserved=0 Remote=no" scontrol -o show licenses
scontrol update ReservationName=repair EndTime=now+2 >/dev/null
await "$running" TIMEOUT
await_reason "$waiting" ReservationDeleted
expect_output "RD (ReservationDeleted)" squeue -h -j "$waiting" -o '%t %R'
expect_output "No reservations in the system" scontrol show res
scontrol release "$waiting"
await "$waiting" COMPLETED

# A job that never fits between two occurrences, or into its reservation, is promised nothing.
scontrol create ReservationName=nightly StartTime=now+30minutes Duration=60 Users="$USER" Nodes=g[1-2] Flags=daily >/dev/null
too_long=$(submit -p gpu -t 2-0 --wrap true)
fitting=$(submit -p gpu -t 20:00:00 --wrap true)
await_reason "$fitting" ReqNodeNotAvail
expect_output "N/A ReqNodeNotAvail" squeue -h -j "$too_long" -o '%S %r'
expect_error "not available" sbatch --test-only -p gpu -t 2-0 --wrap true
expect_output g1 squeue -h -j "$fitting" -o %Y
scontrol create ReservationName=small StartTime=now Duration=60 Users="$USER" Nodes=c[1-2] >/dev/null
too_wide=$(submit --hold --reservation=small -N2 --wrap true)
scontrol update reservation ReservationName=small Nodes=c1 >/dev/null
scontrol release "$too_wide"
await_reason "$too_wide" Reservation
scontrol delete ReservationName=nightly
await "$too_long" COMPLETED
scancel -u "$USER"
await_empty
scontrol delete ReservationName=small

# Many jobs that wait for a reservation leave promises for the others.
scontrol create ReservationName=course StartTime=now+7days Duration=600 Users="$USER" Nodes=c1 >/dev/null
submit --reservation=course -t 1 --array=1-200 --wrap true >/dev/null
await "$(submit -w c1 -t 10 --wrap 'sleep 100')" RUNNING
wide=$(submit -N2 --exclusive --wrap true)
await_reason "$wide" Resources
expect_output 'c[1-2]' squeue -h -j "$wide" -o %Y
await_reason "$(submit -t 20 --wrap 'sleep 100')" Priority
