#!/usr/bin/env bash
# job_submit.lua, and the other JobSubmitPlugins.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"
needs_root
start_cluster JobSubmitPlugins=lua
log=$CLUSTER/log/slurmctld.log

# script SUBMIT [MODIFY]: the bodies of the two functions.
script() {
  printf '%s\n' 'function slurm_job_submit(job, parts, uid)' "do $1 end" 'return slurm.SUCCESS end' \
    'function slurm_job_modify(job, old, parts, uid)' "do ${2:-} end" 'return slurm.SUCCESS end' \
    >"$CLUSTER/new.lua"
  mv "$CLUSTER/new.lua" "$CLUSTER/job_submit.lua"
}
# seen EXPRESSIONS OPTION...: what the script sees of such a job.
seen() {
  script "local words = table.pack($1)
    for i = 1, words.n do words[i] = tostring(words[i]) end
    slurm.user_msg(table.concat(words, ' ')) return slurm.ERROR"
  { as user1 sbatch "${@:2}" --wrap true 2>&1 || true; } | sed -n '1s/^sbatch: error: //p'
}

expect_error 'job_submit.lua cannot be loaded' sbatch --wrap true

expect_output 'true true true 1 nil nil nil 61001 user1 true' seen 'job.time_limit == slurm.NO_VAL,
  job.cpus_per_task == slurm.NO_VAL16, job.pn_min_memory == slurm.NO_VAL64, job.min_cpus, job.partition,
  job.gres, job.no_such_field, uid, job.user_name, job.max_nodes == slurm.NO_VAL'
expect_output 'gpu gres/gpu:A100:1 5 1 2 2 4 100 nil true 0 6 5 1-3%2 afterok:7 0 0 yes' seen 'job.partition,
  job.tres_per_node, job.time_limit, job.min_nodes, job.max_nodes, job.num_tasks, job.min_cpus,
  job.min_mem_per_cpu, job.min_mem_per_node, job.pn_min_memory >= slurm.MEM_PER_CPU, job.shared, job.mail_type,
  job.nice - slurm.NICE_OFFSET, job.array_inx, job.dependency, job.requeue, job.priority, job.environment.MARK' \
  -p gpu --gres=gpu:A100:1 -t5 -N1-2 -n2 -c2 --mem-per-cpu=100 --exclusive --mail-type=END,FAIL --nice=5 \
  -a 1-3%2 -d afterok:7 --no-requeue -H --export=ALL,MARK=yes
expect_output '1440 60 1 true g[1-2] 32 90 lab' seen 'parts.cpu.max_time, parts.cpu.default_time,
  parts.cpu.flag_default, parts.gpu.max_time == slurm.INFINITE, parts.gpu.nodes, parts.gpu.total_cpus,
  slurm.time_str2mins("1:30:00"), slurm.CLUSTER_NAME'

# A policy of the usual kind. It may grant what the user could not ask for.
script 'count = (count or 0) + 1
  if job.comment == "bad" then slurm.log_user("no, %s", job.user_name) return slurm.ESLURM_INVALID_ACCOUNT end
  if job.gres and job.gres:match("gpu") then job.partition = "gpu" job.cpus_per_tres = "gres/gpu:2" end
  if job.time_limit == slurm.NO_VAL then job.time_limit = 15 / 2 end
  job.min_mem_per_node = 300
  job.nice = slurm.NICE_OFFSET - 10
  job.admin_comment = "call" .. count
  if job.script then job.environment.SITE = "set" end
  slurm.log_info("job of %u at 100%%", uid)
  slurm.log_user("first\nsecond")' \
  'if job.time_limit ~= slurm.NO_VAL and job.time_limit > old.time_limit then
     slurm.log_user("job %u has %u", old.job_id, old.time_limit) return slurm.ESLURM_ACCESS_DENIED
   end
   if job.name then job.comment = old.name .. ">" .. job.name end'
job=$(as user1 sbatch -W --parsable --gres=gpu:2 --wrap 'echo $SITE $SLURM_CPUS_ON_NODE' 2>said)
expect_output $'sbatch: first\nsbatch: second' cat said
expect_output 'set 4' cat "slurm-$job.out"
expect_output $'Partition=gpu\nTimeLimit=00:07:00\nMinMemoryNode=300M\nNice=-10\nAdminComment=call1' \
  field job "$job" Partition TimeLimit MinMemoryNode Nice AdminComment
expect_match 'lua: job of 61001 at 100%$' cat "$log"
expect_output 'srun: error: no, user1
srun: error: Unable to allocate resources: Invalid account or account/partition combination specified
exit 1' try as user1 srun --comment bad true
job=$(as user1 sbatch -H --parsable --wrap true 2>/dev/null)
expect_output AdminComment=call3 field job "$job" AdminComment
expect_error "job $job has 7" as user1 scontrol update job "$job" TimeLimit=10
as user1 scontrol update job "$job" JobName=new
expect_output $'TimeLimit=00:07:00\nComment=wrap>new' field job "$job" TimeLimit Comment
expect_output "Invalid user id for job $job"$'\nexit 1' try as user2 scontrol update job "$job" TimeLimit=10
expect_output "new 0 61001" seen "slurm.jobs['$job'].name, slurm.jobs['$job'].job_state, slurm.jobs['$job'].user_id"
scancel "$job"

script 'job.comment = "part" .. job.het_job_offset'
job=$(submit -H --wrap true : -n1)
expect_output $'part0\npart1' squeue -h -j "$job" -o %k -S k
scancel "$job"
script ''
expect_error 'only an administrator' as user1 sbatch --nice=-5 --wrap true

# No mistake passes in silence, and none harms the controller.
controller=$(daemon_pid slurmctld)
script 'job.time_limt = 5'
expect_error 'job_submit.lua:2: cannot set job_desc.time_limt' sbatch --wrap true
script 'job.gres = "gpu:::"'
expect_error 'cannot set job_desc.gres' sbatch --wrap true
script 'parts.cpu.max_time = 1'
expect_error 'only to be read' sbatch --wrap true
script 'if job.name == "exit" then os.exit(1) end
  while job.name == "spin" do io.open("'"$WORK"'/spinning", "w"):close() end
  job.comment = "kept"'
expect_error 'ended the process that runs it' sbatch -J exit --wrap true
try sbatch -J spin --wrap true >spun &
until_true test -e spinning
expect_output '' squeue -h
job=$(submit -H --wrap true)
wait $!
expect_match 'did not answer within 5 seconds' cat spun
expect_output "$job kept" squeue -h -o '%i %k'
echo 'function (' >"$CLUSTER/job_submit.lua"
expect_output Comment=kept field job "$(submit -H --wrap true)" Comment
expect_match 'its last text stays in force' cat "$log"
expect_equal "$controller" "$(daemon_pid slurmctld)"
scancel -u root

# A command that tries again through a crash in the script's time makes one job.
touch gate
script 'io.open("'"$WORK"'/entered", "w"):close()
  while os.rename("'"$WORK"'/gate", "'"$WORK"'/gate") do os.execute("sleep 0.05") end'
sed -i '1s/^/\xef\xbb\xbf/; s/$/ \r/' "$CLUSTER/job_submit.lua"
sbatch -QH -J once --wrap true &
until_true test -e entered
kill_daemon slurmctld
rm gate
start_daemons
wait $!
expect_output once squeue -h -o %j

script 'if job.name == "short" then job.time_limit = 5 end'
reconfigure JobSubmitPlugins=lua,require_timelimit,all_partitions
expect_error 'Time limit specification required' sbatch --wrap true
expect_error 'Requested time limit is invalid' sbatch -t unlimited --wrap true
expect_output cpu,gpu squeue -h -j "$(submit -H -J short --wrap true)" -o %P
expect_output gpu squeue -h -j "$(submit -H -t 2-0 --wrap true)" -o %P
