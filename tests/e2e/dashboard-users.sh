#!/usr/bin/env bash
# Who may see and do what through the dashboard, what its viewers cost, and drover web's options.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/dashboard/lib.sh
source "$HARNESS/../../dashboard/lib.sh"
needs_root
# shellcheck source=tests/e2e/lib/rest.sh
source "$HARNESS/rest.sh"
start_cluster MinJobAge=2
token_of() { as "$1" drover web --gateway https://site.example/x | sed 's|^https://site.example/x/#sign-in=||'; }
status_of() { "$@" -o /dev/null -w '%{http_code}'; }
says() { [[ $(ask "$1" "$2") == *"$3"* ]]; }
sign_all_in() { for user in root user1 user2; do sign_in $user "$(token_of $user)"; done; }

# This gateway's host lacks the folder `far`.
mkdir -m 777 far
# shellcheck disable=SC2016
start_web unshare --mount sh -c 'mount -t tmpfs tmpfs far && exec "$@"' sh
sign_all_in

# A request needs both the cookie and the proof, and the cookie is no token.
expect_output 200 status_of ask user1 overview
expect_output 401 status_of curl -s "${ADDRESS}ui/v1/overview"
expect_output 401 status_of curl -s -b "$TOP/user1.cookies" "${ADDRESS}ui/v1/overview"
expect_output 401 status_of curl -s -H "@$TOP/user1.proof" "${ADDRESS}ui/v1/overview"
expect_output 401 status_of curl -s -b "$TOP/user1.cookies" -H "@$TOP/user2.proof" "${ADDRESS}ui/v1/overview"
expect_match '^#HttpOnly_.*[[:space:]][0-9a-f]{48}$' cat "$TOP/user1.cookies"
expect_match "^Content-Security-Policy: default-src 'none'" curl -si "$ADDRESS"
expect_output 404 status_of curl -s --path-as-is "${ADDRESS}ui/files/../../slurm.conf"
for bad in 'queue?sort=colour' 'queue?count=501' 'queue?phases=x' 'nodes?first=-1' 'nodes?health=x' \
  'trend?minutes=x' jobs/x jobs/1.0; do
  expect_output 400 status_of ask user1 "$bad"
done

# Output comes from the node, for the owner alone, and with no more than the owner's rights.
script='echo private; until [ -e done ]; do sleep 0.1; done'
far=$(as user1 sbatch --parsable -J secret-name -o far/out --wrap "$script")
near=$(as user1 sbatch --parsable -o near --wrap "$script")
until_true says user1 "jobs/$far/output?stream=output" '"text":"private\n"'
until_true says user1 "jobs/$far/output?stream=output&source=0.0&offset=3" '"text":"vate\n"'
for user in user2 root; do expect_output 403 status_of ask $user "jobs/$far/output?stream=output"; done
expect_match '"mayChange":false' ask user2 "jobs/$far"
expect_output 403 status_of ask user2 "jobs/$far/cancel" -X POST
expect_output 401 status_of curl -s -b "$TOP/user1.cookies" -X POST "${ADDRESS}ui/v1/jobs/$far/cancel"
in_state "$far" RUNNING

echo for-root >root-only
chmod 640 root-only
await_file near
mv near kept
as user1 ln -s root-only near
until_true says user1 "jobs/$near/output?stream=output" 'Permission denied'
rm near
as user1 mkfifo near
until_true says user1 "jobs/$near/output?stream=output" 'not a plain file'

# Viewers share the controller's answers.
listings() { sdiag | sed -nE 's/.*REQUEST_(JOB|NODE)_INFO .*count:([0-9]+).*/\2/p' | paste -sd+; }
before=$(($(listings))) began=$SECONDS
for user in user1 user2; do ask $user 'overview?viewer=[1-150]' -f >/dev/null; done
(($(listings) - before <= 3 * (SECONDS - began + 2))) || fail "$(listings) listings, from $before"

# An ended job comes from the history, and its output from the gateway's host.
touch 'done'
is_forgotten() { [[ -z $(squeue -h -t all) ]]; }
until_true is_forgotten
until_true says user1 "jobs/$far/output?stream=output" "the job wrote its file on c1"
until_true says user2 "jobs/$near" '"state":"COMPLETED"'
until_true says user1 "jobs/$near/efficiency" '"whole":true'
mv kept near
until_true says user1 "jobs/$near/output?stream=output" '"text":"private\n"'
mkdir -m 700 closed
mv near closed/out
as user1 ln -s closed/out near
until_true says user1 "jobs/$near/output?stream=output" 'Permission denied'
as user1 ln -sf /etc/passwd near
until_true says user1 "jobs/$near/output?stream=output" "belongs to the job's owner"

# PrivateData holds, though root's view is in the same gateway.
write_config PrivateData=jobs,usage
scontrol reconfigure
sign_all_in
job=$(as user1 sbatch --parsable -J secret-name -p gpu --gres=gpu:1 --wrap 'echo mine; sleep 600')
for user in root user1; do until_true says $user queue?phases=running secret-name; done
until_true says user2 nodes '"held":true' # The shared answer may be from before the job.
expect_match '"held":true,[^}]*"jobs":\[\]' ask user2 nodes
for page in overview queue nodes nodes/g1 nodes/g1/why timeline usage "jobs/$job" "jobs/$job/why"; do
  [[ $(ask user2 "$page") != *@(secret-name|user1)* ]] || fail "user2 sees too much in $page"
done

ask user2 sign-in -X DELETE >/dev/null
expect_output 401 status_of ask user2 overview

# A user's own gateway. Its browser is given a private file, and never the link.
# shellcheck disable=SC2016
printf '#!/bin/sh\nstat -c %%a "$1" >opened.new && cat "$1" >>opened.new && mv opened.new opened\n' >browser
chmod 755 browser
start_web as user1 env BROWSER="$WORK/browser" XDG_RUNTIME_DIR="$WORK"
await_file opened
expect_output 600 head -n 1 opened
grep -qF "$LINK" opened
sign_in user1 "${LINK#*=}"
until_true says user1 "jobs/$job/output?stream=output" '"text":"mine\n"'
port=${ADDRESS##*:}
expect_error 'in use' drover web --port "${port%/}"
expect_error 'does not go with' drover web --port 1 --gateway http://site.example
expect_error 'is not an address' drover web --gateway site.example
for lifespan in 0:03 0:10 0:30 1:20; do # On a busy host, it may expire before it is used.
  if sign_in brief "$(drover web --lifespan $lifespan --gateway "$ADDRESS" | cut -d= -f2)"; then break; fi
done
await_file "$TOP/brief.proof"
until_true says brief overview 'sign in with a link'

# A site's slurmrestd with no privilege has a running job's output, but reads no file as another.
GATEWAY_RUNNER=(as user2)
start_gateway
disown
ADDRESS=${API%/}/
expect_match '<title>Drover</title>' curl -s "$ADDRESS"
sign_in user1 "$(token_of user1)"
until_true says user1 "jobs/$job/output?stream=output" '"text":"mine\n"'
expect_output 200 status_of ask user1 "jobs/$job/cancel" -X POST
until_true says user1 "jobs/$job/output?stream=output" 'cannot read files as user1'
