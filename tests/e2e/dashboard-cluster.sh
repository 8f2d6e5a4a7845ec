#!/usr/bin/env bash
# In Chromium: GPUs' owners, use and health, promised starts, fair share, and an outage.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/dashboard/lib.sh
source "$HARNESS/../../dashboard/lib.sh"
# shellcheck source=tests/gpu/lib.sh
source "$HARNESS/../../gpu/lib.sh"
needs_root
needs_browser
use_four_gpus
for gpu in a b c d; do
  set_gpu GPU-$gpu busy=80
  set_gpu GPU-$gpu used=1024
done
start_cluster PriorityCalcPeriod=0:01
sacctmgr -i add account physics fairshare=30 >/dev/null
sacctmgr -i add account biology fairshare=10 >/dev/null
sacctmgr -i add user user1 account=physics >/dev/null
sacctmgr -i add user user2 account=biology >/dev/null
set_gpu GPU-d xid=79
has_bad_gpu() { [[ $(scontrol show node g1) == *GresDrain=gpu* ]]; }
until_true has_bad_gpu
scontrol create reservation ReservationName=repairs StartTime=now+2hours Duration=60 Nodes=c1 Users=root >/dev/null

running=$(as user1 sbatch --parsable -J holder -p gpu -w g1 --gres=gpu:2 -t 60 --wrap 'sleep 600')
await "$running" RUNNING
promised=$(as user2 sbatch --parsable -J next -p gpu -w g1 --gres=gpu:3 -t 60 --wrap 'sleep 600')
start_web
CONTROLLER=$(daemon_pid slurmctld) CLUSTER=$CLUSTER browse cluster_pages.py "$running" "$promised"
