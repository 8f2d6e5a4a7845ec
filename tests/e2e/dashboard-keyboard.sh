#!/usr/bin/env bash
# In Chromium: a long queue and every page by keyboard. DASHBOARD_JOBS=100000 is the full size.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/dashboard/lib.sh
source "$HARNESS/../../dashboard/lib.sh"
needs_browser
jobs=${DASHBOARD_JOBS:-2000}
start_cluster "MaxJobCount=$((jobs + 100))" 'NodeName=wide NodeAddr=127.0.0.31 CPUs=100 RealMemory=100000' \
  'PartitionName=wide Nodes=wide'

# Each component is a job of its own, so few commands make a long queue.
{
  echo '#!/bin/sh'
  for ((i = 1; i < 100; i++)); do printf '#SBATCH -J filler -p wide --begin=now+1day\n#SBATCH hetjob\n'; done
  echo '#SBATCH -J filler -p wide --begin=now+1day'
} >hundred.sbatch
for ((i = 0; i < jobs / 100; i++)); do submit hundred.sbatch >/dev/null; done
start_web
browse keyboard.py $((i * 100))
