#!/usr/bin/env bash
# srun --multi-prog gives each task its own program.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

cat >tasks <<'END'
# The first line has three tasks.
0,2-3 echo offset=%o task=%t
1     printf '%s|%s\n' 'kept  %t'
END
sorted() { "$@" | sort; }
expect_output '0: offset=0 task=0 more
1: kept  %t|more
2: offset=1 task=2 more
3: offset=2 task=3 more' sorted srun -N2 -l --multi-prog tasks more

echo '* echo other' >>tasks
expect_output $'4: other\n5: other' sh -c 'srun -n6 -l --multi-prog tasks | sort | tail -n 2'

expect_output 'srun: error: Invalid task id, 3 >= ntasks
srun: error: Line 2 of configuration file tasks invalid
exit 1' try srun -n2 --multi-prog tasks
expect_error 'Could not open multi_prog config file missing' srun --multi-prog missing

# A step that is refused leaves its resources free for the next.
echo '0 true' >short
expect_output $'srun: error: Configuration file short invalid, no record for task id 1\nok\nok\nexit 0' \
  try salloc -Q -n2 sh -c 'srun --multi-prog short; srun -Q echo ok'
await_empty

# A line that begins with its continuation has its tasks on the next.
printf '%s\n' " \\" '0 echo continued' >continued.conf
expect_output continued srun --multi-prog continued.conf
printf '%s\n' " \\" 'echo no task' >taskless.conf
expect_error 'Invalid task range' srun --multi-prog taskless.conf
