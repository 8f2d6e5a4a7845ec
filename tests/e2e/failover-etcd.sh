#!/usr/bin/env bash
# failover-etcd.sh BIN_DIR [ROUNDS]: two controllers and three etcd members under a steady stream of
# jobs, while the leader or a member is paused, killed or cut off, and then without etcd's quorum.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"

# With the usual lease, a busy host would change the leader unasked. bench/failover keeps that one.
lease=lease_ms=3000
lay_out etcd AuthType=auth/slurm DroverEtcdParameters=$lease
start_site
begin_load
play_etcd_rounds "${2:-6}"
cat rounds

take_over 1
take_over 0

# A new primary that looks at the wrong keys puts no empty cluster there.
replace_primary() {
  local pid
  pid=$(controller_pid c1)
  kill -KILL "$pid"
  until_true has_ended "$pid"
  until_true leader_is c2
  on c1 rm -r /var/spool/slurmctld
  echo "$1" | cat "$TOP/slurm.conf" - | on c1 tee "$SLURM_CONF" >/dev/null
  start_controller c1
}
replace_primary DroverEtcdParameters=$lease,prefix=/mistyped
until_true grep 'has not found in etcd the state that c2 has' "$CLUSTER/log/c1.log"
until_true stream_has_passed $(($(now_ms) + 3000))
expect_output '' ask_etcd get --prefix --keys-only /mistyped
replace_primary ''
until_true leader_is c1
until_true all_are_up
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
