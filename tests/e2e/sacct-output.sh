#!/usr/bin/env bash
# sacct's fields and layouts, and what it refuses.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# sacct lists jobs since midnight, so the test takes place at about noon.
TZ=NOON$(($(date +%-H) - 12))
start_cluster

good=$(submit -J good -c2 --mem=1536M -w c1 -A Phys --wrap 'srun true; srun -J second sh -c "exit 4"; true')
bad=$(submit -J bad -A chem -t 5 -p gpu -w g1 --gres=gpu:2 --wrap 'srun --gres=gpu:1 --mem=100M true; exit 3')
await_record "$good"
await_record "$bad"

expect_output "$(printf '%s \n' \
  'JobID           JobName  Partition    Account  AllocCPUS      State ExitCode' \
  '------------ ---------- ---------- ---------- ---------- ---------- --------' \
  '100001             good        cpu       phys          2  COMPLETED      0:0' \
  '100001.batch      batch                  phys          2  COMPLETED      0:0' \
  '100001.0           true                  phys          2  COMPLETED      0:0' \
  '100001.1         second                  phys          2     FAILED      4:0' \
  '100002              bad        gpu       chem          1     FAILED      3:0' \
  '100002.batch      batch                  chem          1     FAILED      3:0' \
  '100002.0           true                  chem          1  COMPLETED      0:0')" sacct
expect_output "billing=1,cpu=1,gres/gpu=2,mem=1000M,node=1||1000M|00:05:00|g1
cpu=1,gres/gpu=2,mem=1000M,node=1|1|||g1
cpu=1,gres/gpu=1,mem=100M,node=1|1|||g1" sacct -nP -j "$bad" -o AllocTRES,NTasks,ReqMem,Timelimit,NodeList
expect_output "$USER|lab|normal|4:0|$WORK" sacct -nXP -j "$good" -o user,cluster,qos,derivedexitcode,workdir
expect_match '^[0-9.]+[KM]\|c1\|00:0[0-9][.:][0-9]+$' sacct -nP -j "$good.batch" -o MaxRSS,MaxRSSNode,TotalCPU

one() { sacct -X -j "$good" "$@"; }

# Widths: text is marked where it is cut, times are just cut, and numbers never are.
expect_output $'Job State        Suspe Star \n--- ------------ ----- ---- \n'"10+ COMPLETED    00:00:00 $(date +%Y) " \
  one -o jobid%3,state%-12,suspended%5,start%4
expect_output $'JobID::State::\n100001::COMPLETED::' one -p --delimiter=:: -o jobid%3,state,
expect_output 'User|JobID|State|ExitCode' one -bP -o user --name=none
expect_output 'JobID|NCPUS|Start|Reserved' one -P -o job,n -o st,reserved --name=none
SACCT_FORMAT=jobname expect_output good one -nP
SLURM_TIME_FORMAT=%Y expect_match '^[0-9]{4}$' one -nP -o end

expect_output '1.50G|billing=2,cpu=2,mem=1.50G,node=1' one -nP -o reqmem,reqtres
expect_output '1536M|billing=2,cpu=2,mem=1536M,node=1' one -nP -o reqmem,reqtres --noconvert
expect_output '1572864K' one -nP -o reqmem --units=k --noconvert
expect_output '0.98G' sacct -nXP -j "$bad" -o reqmem --units G

expect_output 'slurm-%j.out' one -nP -o stdout
expect_output "$WORK/slurm-$good.out" one -nP -o stdout --expand-patterns

# Every listed field is accepted, and each line has them all.
fields=$(sacct --helpformat | xargs | tr ' ' ,)
expect_equal "$(sacct -P -o ALL)" "$(sacct -P --format="$fields,")"
expect_equal 1 "$(sacct -p -o ALL | awk -F'|' '{ print NF }' | sort -u | wc -l)"
expect_match '^JobID\|JobIDRaw\|JobName\|Partition\|MaxVMSize\|' sacct -lP

odd=$(submit -H -J $'éé\e[2J\nx' --wrap true)
expect_output 'éé?[2J?x' sacct -nP -j "$odd" -o jobname
expect_output ' é+ ' sacct -n -j "$odd" -o jobname%4

expect_error 'Invalid field requested: "nonsense"' sacct -o jobid,nonsense
expect_error 'Invalid width' sacct -o jobid%99999999999
expect_error 'Unknown arguments' sacct -nu "$USER" -o Account%256 '|' tail
expect_error 'Invalid time specification' sacct -S soon
expect_error 'is after end time' sacct -S now+1hour
expect_error 'Invalid user id' sacct -u no-such-user
expect_error 'unrecognized job state' sacct -s asleep
expect_error 'Invalid job id' sacct -j 12x
expect_error 'Invalid unit type' sacct --units=X
expect_error 'more than' sacct -N 'n[1-99999999999]'
expect_error 'elsewhere' sacct -M elsewhere
expect_error '--yaml' sacct --yaml
