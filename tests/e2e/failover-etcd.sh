#!/usr/bin/env bash
# failover-etcd.sh BIN_DIR [ROUNDS]: two controllers and three etcd members under a steady stream of
# jobs, while the leader or a member is paused, killed or cut off, and then without etcd's quorum.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"

lay_out etcd AuthType=auth/slurm
start_site
begin_load
play_etcd_rounds "${2:-6}"
cat rounds

for index in 1 0; do
  on login scontrol takeover "$index"
  until_true leader_is "${controllers[index]}"
done
stop_stream

# A command waits for six times MessageTimeout, and then says what is wrong.
echo MessageTimeout=2 | cat "$TOP/slurm.conf" - >"$TOP/hasty.conf"
retired=$(wc -l <retired)
has_retired() { (($(wc -l <retired) > retired)); }
strike kill e1
strike kill e2
until_true has_retired
if user env SLURM_CONF="$TOP/hasty.conf" sbatch --wrap 'echo refused >>ran' 2>refusal; then
  fail 'a job was accepted without a quorum'
fi
expect_match 'no controller leads.*etcd' cat refusal
all_are_up || fail 'a controller ended with the quorum'
expect_error 'it cannot lead' on login scontrol takeover

# The long jobs have run on, and the refused one never does.
mend kill e1
end_load
