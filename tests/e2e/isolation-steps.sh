#!/usr/bin/env bash
# A step stays inside its own bounds, and a job's steps together inside the job's.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/isolation/lib.sh
source "$HARNESS/../../isolation/lib.sh"
needs_cgroups
make_gpus
# No task/cgroup, as in many sites' files.
one_node 'CPUs=8 Sockets=1 CoresPerSocket=8 Gres=gpu:3' TaskPlugin=task/affinity
printf 'Name=gpu File=%s\n' "$DEV/nvidia[200-201]" $DEV/late >"$CLUSTER/gres.conf"
cgroup_conf Constrain{Cores,RAMSpace,SwapSpace,Devices}=yes
start_daemons
expect_match 'though TaskPlugin lacks task/cgroup' cat "$CLUSTER/log/slurmd-n1.log"

expect_output $'open open\nopen open' as user1 srun -n2 --gpus-per-task=1 ./can-open nvidia20{0,1}
as user1 sbatch -Q -W --gres=gpu:2 -o gpus --wrap \
  'srun --gres=gpu:1 ./can-open nvidia200 nvidia201; srun --gres=none ./can-open nvidia200' >/dev/null
expect_output $'open EPERM\nEPERM' cat gpus

# A device whose file comes back is closed to a job that started without it.
job=$(as user1 sbatch --parsable -o late --wrap \
  'echo ready; until [ "$(./can-open late)" = EPERM ]; do sleep 0.1; done')
await_file late
mknod -m 666 $DEV/late c 195 210
await "$job" COMPLETED

hog() { echo "dd if=/dev/zero of=/dev/null bs=${1}M count=1 status=none"; }
job=$(as user1 sbatch --parsable --mem=300 -o step --wrap "srun --mem=40 $(hog 100); srun $(hog 100)")
await_record "$job"
expect_output $'COMPLETED|0:0\nCOMPLETED|0:0\nOUT_OF_MEMORY|0:125\nCOMPLETED|0:0' \
  sacct -nP -j "$job" -o state,exitcode
expect_match "StepId=$job.0.*the step's memory limit is 40 MiB" cat step

expect_error 'task 0: Out Of Memory' as user1 srun -J alone --mem=40 sh -c "$(hog 100)"
until_true sh -c '[ "$(squeue -h -t all -n alone -o %T)" = OUT_OF_MEMORY ]'

# Either would fit. Each fills its buffer and then waits for a reader.
job=$(as user1 sbatch --parsable --mem=100 --oom-kill-step=1 -o both --wrap '
  for _ in 1 2; do srun --overlap sh -c "dd if=/dev/zero bs=70M count=1 | sleep 300" & done
  until grep -q oom_kill both && [ -e recorded ]; do sleep 0.1; done; exit 1')
# The script's failure is put down to memory only if the step's end is known first.
until_true sh -c "sacct -nP -j $job -o state | grep -q OUT_OF_MEMORY"
touch recorded
await "$job" OUT_OF_MEMORY
expect_match "the job's memory limit is 100 MiB" cat both

# Steps that come and go at once share the job's cgroup, also through the agent's restart.
mkfifo -m 666 go
job=$(as user1 sbatch --parsable -n8 -o many --wrap 'echo ready; read line <go
  for _ in $(seq 24); do srun -Q -n1 --overlap echo ran & done; wait')
await_file many
restart_agent
echo >go
await "$job" COMPLETED
expect_output 24 grep -cx ran many

expect_error 'No such file' as user1 srun -i missing/%t true
await_empty
until_true no_cgroup_is_left

# A host with both versions can show the BPF filter too.
if [[ -w $(own_cgroup "")/cgroup.procs ]]; then
  cgroup_conf CgroupPlugin=cgroup/v2 ConstrainDevices=yes
  restart_agent
  expect_output 'open EPERM' as user1 srun --gres=gpu:1 ./can-open nvidia20{0,1}
fi
