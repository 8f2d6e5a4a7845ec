#!/usr/bin/env bash
# slurmdbd, set up as the guides do: its database, roles, privacy and purges.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/site.sh
source "$HARNESS/site.sh"
start_munge
start_database grants
sql "CREATE USER 'slurm'@'localhost' IDENTIFIED BY 'password'; CREATE DATABASE slurm_acct_db;
  GRANT ALL ON slurm_acct_db.* TO slurm@localhost; USE slurm_acct_db;
  CREATE TABLE lab_job_table (id INT); INSERT INTO lab_job_table VALUES (7);
  CREATE TABLE cluster_table (name TEXT); INSERT INTO cluster_table VALUES ('lab')"
slurms_tables() { sql slurm_acct_db 'SELECT * FROM lab_job_table, cluster_table; SHOW TABLES' | grep -v ^drover_; }
before=$(slurms_tables)
configure() { write_server_config SlurmUser=user2 StorageUser=slurm StoragePass=password "$@" && chown user2 "$CLUSTER/slurmdbd.conf"; }

configure StoragePass=wrong
expect_error 'check StorageUser and StoragePass' slurmdbd
configure PurgeJobAfter=3weeks
expect_error 'hours, days or months' slurmdbd
configure PrivateData=jobs,users MaxQueryTimeRange=7-0
chmod 644 "$CLUSTER/slurmdbd.conf"
expect_error 'chmod 600' slurmdbd
chmod 600 "$CLUSTER/slurmdbd.conf"
start_server
expect_match $'^Uid:\t61002\t' cat "/proc/$(daemon_pid slurmdbd)/status"

# No controller runs yet.
write_site_config SlurmUser=user2 AccountingStorageEnforce=limits
expect_error 'There is no cluster yet' sacctmgr -i add account a
expect_error 'only administrators' as user1 sacctmgr -i add cluster lab
sacctmgr -iQ add cluster lab
sacctmgr -iQ add account science "description=Über'; --"
expect_output "lab||0" sacctmgr -nP show cluster format=cluster,controlhost,controlport
expect_match '^PrivateData += jobs,users$' sacctmgr show config
expect_output '' sh -c 'sacctmgr show config | grep -i password || true'
slurmctld
slurmd -N c1
until_true grep 'the controller of cluster lab is at' "$CLUSTER/log/slurmdbd.log"
expect_output 'lab|127.0.0.1|6817' sacctmgr -nP show cluster format=cluster,controlhost,controlport

# A change is in force when sacctmgr returns.
expect_error 'Invalid account' as user1 sbatch --wrap true
sacctmgr -iQ add user user1 account=science maxsubmit=1
name=$'Ünï\xff\'"`; --'
held=$(as user1 sbatch --parsable -H -J "$name" --wrap true)
expect_error 'AssocMaxSubmitJobLimit' as user1 sbatch --wrap true
expect_error 'Job(s) active' sacctmgr -i delete user user1
expect_output "$held|Ünï?'\"\`; --" sacct -nP -j "$held" --name "$name" -o jobid,jobname
expect_error 'is running' sacctmgr -i delete cluster lab
scancel "$held"

own=$(submit --wait --wrap true)
expect_output "$held" as user1 sacct -naXP -j "$held,$own" -o jobid
expect_output user1 as user1 sacctmgr -nP show user format=user
expect_error 'Too wide of a date range' as user1 sacct -S now-8days
expect_error 'Access/permission denied' as user1 sacctmgr shutdown

configure PurgeTXNAfter=1hour ArchiveTXN=yes "ArchiveDir=$WORK/missing"
sql slurm_acct_db 'UPDATE drover_transactions SET time_ms = time_ms - 3 * 3600000'
transactions() { sacctmgr -nP show transaction format=action,where,info; }
all=$(transactions)
sacctmgr reconfigure
until_true grep 'the purge of txn records has stopped.*ArchiveDir' "$CLUSTER/log/slurmdbd.log"
expect_output "$all" transactions
install -d -o user2 missing
kill -HUP "$(daemon_pid slurmdbd)"
until_true grep 'purged txn records' "$CLUSTER/log/slurmdbd.log"
expect_output '' transactions
cat missing/all_txn_archive_*.sql | mariadb --no-defaults slurm_acct_db
expect_equal "$(cut -d'|' -f1 <<<"$all")" "$(transactions | cut -d'|' -f1)"

scontrol update node=c2 state=down reason=old
scontrol update node=c2 state=resume
scontrol create reservation reservationname=course start=now duration=5 nodes=c1 users=root >/dev/null
scontrol delete reservation=course
waiting=$(submit -H --wrap true)
jobs() { sacct -naP -j "$held,$own,$waiting" -o jobid,jobname; }
all=$(jobs)
for table in jobs steps events node_spans reservation_spans; do
  sql slurm_acct_db "UPDATE drover_$table SET end_ms = end_ms - 40 * 86400000 WHERE end_ms < 1 << 62"
done
# A purge first adds the recent usage to the sums.
configure PurgeUsageAfter=100days
sacctmgr reconfigure
is_summed_up() { [[ $(sql slurm_acct_db 'SELECT COUNT(*) FROM drover_recent_usage') == 0 ]]; }
until_true is_summed_up
sql slurm_acct_db 'UPDATE drover_usage SET start_s = start_s - 64 * 86400;
  UPDATE drover_usage_seconds SET start_s = start_s - 64 * 86400;
  INSERT INTO drover_usage SELECT 3600, id, 3600, "cpu", -1, 0 FROM drover_series'
configure Purge{Job,Event,Resv,Usage}After=7days Archive{Jobs,Steps,Usage}=yes "ArchiveDir=$WORK/missing"
sacctmgr reconfigure
until_true grep 'purged usage records' "$CLUSTER/log/slurmdbd.log"
expect_output "$waiting|wrap" jobs
expect_output '' sacctmgr -nP show events all_time node
expect_output 0 sql slurm_acct_db 'SELECT COUNT(*) FROM drover_usage WHERE width_s < 86400'
expect_output 0 sql slurm_acct_db 'SELECT COUNT(*) FROM drover_usage_seconds'
cat missing/lab_{job,step,usage}_archive_*.sql | mariadb --no-defaults slurm_acct_db
expect_output "$all" jobs

expect_output "$before" slurms_tables
server=$(daemon_pid slurmdbd)
sacctmgr shutdown
until_true has_ended "$server"
