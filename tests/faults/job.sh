#!/bin/sh
# job.sh KIND CODE: a task that writes down that it began, and that it is about to exit with CODE.
note() {
  echo "$1 $SLURM_JOB_NAME ${SLURM_ARRAY_TASK_ID:--} $SLURM_JOB_ID ${SLURM_RESTART_COUNT:-0}" \
    "${SLURM_STEP_ID:-batch} $SLURMD_NODENAME $2" >>deeds
}
note begin -
code=$2
case $1 in
  long) sleep 1 ;;
  endless) exec sleep 100000 ;;
  litter) sleep 100000 & sleep 0.3 ;;
  steps) SLURM_CONF=${STEP_CONF:-$SLURM_CONF} srun -Q ./job.sh long 0 || code=9 ;;
  gated | loud)
    until [ -e "go-$SLURM_JOB_ID" ]; do
      [ "$1" = gated ] || echo "still here"
      sleep 0.1
    done
    ;;
esac
note end "$code"
exit "$code"
