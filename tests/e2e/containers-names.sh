#!/usr/bin/env bash
# Named containers last, are joined while they run, and draw jobs to their node. Unnamed ones go.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
needs_containers
new_rootfs "$TOP/image"
mksquashfs "$TOP/image" base.sqsh -quiet -no-progress
start_cluster
named() { user srun --container-name="$1" "${@:2}"; }

named work:create -w c2 --container-image=base.sqsh sh -c 'echo first >/note'
expect_output 'c2 first' both named work sh -c 'echo $SLURMD_NODENAME $(cat /note)'
expect_error 'already' named work:create --container-image=base.sqsh true
expect_error 'is not running' named work:exec true
expect_error 'the mode' named work:sideways true
expect_error 'no container named' named other true
expect_error 'missing.sqsh' named other --container-image=missing.sqsh true
await_empty # The name is taken until the controller hears that the step failed.
expect_error 'no container named' named other true

kill_daemon slurmctld
start_daemons
expect_output 'c2 first' both named work sh -c 'echo $SLURMD_NODENAME $(cat /note)'

# With its node full, a job takes another.
blocker=$(submit -w c2 --exclusive -o /dev/null --wrap 'sleep 600')
await "$blocker" RUNNING
expect_match 'work is on c2, so c1 has a fresh copy' both named work test ! -e /note
scancel "$blocker"
await_empty
expect_output first named work cat /note

# A job that was submitted before the name was known goes there too.
later=$(user sbatch --parsable --hold -o later --container-name=late --wrap 'cat /note')
named late -w c2 --container-image=base.sqsh sh -c 'echo late >/note'
scontrol release "$later"
await "$later" COMPLETED
expect_output late cat later

# The container outlasts the step that started it, for as long as one that joined runs.
stay='readlink /proc/self/ns/mnt >$HOME/$0; until [ -e $HOME/$0-ends ]; do sleep 0.05; done'
named work --container-mounts=tmpfs:/memory sh -c "echo shared >/memory/file; $stay" starter &
starter=$!
await_file starter
named work:exec sh -c "$stay" joiner &
await_file joiner
touch starter-ends
wait $starter
expect_output "$(<starter)"$'\nshared' both named work sh -c 'readlink /proc/self/ns/mnt; cat /memory/file'
expect_match 'is running, so this step has its mounts' both named work --container-mounts=/etc:/host true
named work:no_exec --container-mounts=/etc:/host sh -c 'test ! -e /memory/file -a -e /host/passwd && echo second >/note'
expect_output second named work:exec --container-save=work.sqsh cat /note
expect_output second unsquashfs -cat work.sqsh note
touch joiner-ends
wait $!

# Many at once make one container.
user salloc -Q -w c1 -n8 sh -c 'for i in 1 2 3 4 5 6 7 8; do
  srun -n1 --exact --container-name=crowd --container-image=base.sqsh touch /tmp/$i & done; wait'
expect_output '1 2 3 4 5 6 7 8' named crowd sh -c 'cd /tmp; echo ?'

# The mark is in the node's cache only while its container lasts.
has_no_mark() { [[ -z $(find "$(cache_on c1)" -name mark) ]]; }
user srun -w c1 --container-image=base.sqsh touch /mark
has_no_mark || fail "an unnamed container outlasted its step"
for ending in scancel crash; do
  job=$(user sbatch --parsable --no-requeue -w c1 -o $ending --container-image=base.sqsh \
    --wrap 'touch /mark; echo $PPID; sleep 600')
  await_file $ending
  ! has_no_mark || fail "the mark is not where it is looked for"
  if [[ $ending == scancel ]]; then scancel "$job"; else kill -KILL "$(<crash)"; fi
  await_empty
  until_true has_no_mark
done
