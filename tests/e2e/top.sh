#!/usr/bin/env bash
# drover top in a real terminal, which tmux provides and reads back.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
command -v tmux >/dev/null || skip "this test needs tmux"
start_cluster

terminal() { tmux -S "$TOP/tmux" -f /dev/null -u "$@"; }
press() { terminal send-keys "$@"; }
screen() { terminal capture-pane -p; }
is_shown() { grep -qE -- "$1" <<<"$(screen)"; }
is_gone() { ! is_shown "$1"; }
on_screen() { (until_true "$@") || fail "not on the screen: $*"$'\n'"$(screen)"; }
shows() { on_screen is_shown "$1"; }
hides() { on_screen is_gone "$1"; }
# The alternate screen, the cursor and the wrapping of lines.
has_modes() { [[ $(terminal display -p '#{alternate_on}#{cursor_flag}#{wrap_flag}') == "$1" ]]; }
start_top() {
  press "clear; drover top -d 1 $*" Enter
  on_screen has_modes 100
  shows 'q quit'
}
is_given_back() {
  on_screen has_modes 011
  press 'echo "status $?."' Enter
  # The keys may be echoed before the shell has printed its prompt.
  shows "^(> )?status $1\\.$"
  expect_output "$modes" stty -g -F "$(terminal display -p '#{pane_tty}')"
}

train=$(submit -J train -p gpu --gres gpu:2 -n 8 --wrap 'sleep 600')
await "$train" RUNNING
submit -H -J $'\e]2;owned\a\e[2J日本' --wrap true >/dev/null
for i in $(seq 30); do submit -H -J "sweep$i" --wrap true >/dev/null; done
scontrol update nodename=c2 state=drain reason='bad fan'

drover top >report
expect_match '^CPUs .* 17% +8 of 48$' cat report
expect_match '^Jobs +1 running, 31 waiting \(31 JobHeldUser\)$' cat report
expect_match '^g1 +mixed .* 8/16 .* 2/4' cat report
expect_match 'sweep30' cat report
expect_status 1 grep -q $'\e' report
expect_equal 4 "$(drover top -p gpu queue | wc -l)"
expect_status 1 env LC_ALL=C grep -qP '[^\x00-\x7f]' <(LC_ALL=C drover top)
expect_error 'overview, nodes and queue' drover top gpus
expect_error '--delay' drover top -d 0

terminal new-session -d -x 100 -y 20 "env PATH='$PATH' PS1='> ' bash --norc --noediting"
shows '^>'
modes=$(stty -g -F "$(terminal display -p '#{pane_tty}')")

start_top
shows '^GPUs .* 25% +2 of 8$'
shows '^gpu +up +2 .* 8/32 +2/8 +1 +0$'
press Tab
shows '^c2 +drained .* bad fan$'
press 3
shows "^$train +$USER +gpu +train +R .* 8 +2 +g1$"
shows '\?\]2;owned\?\?\[2J日本 +PD'
shows '^1-16 of 32'
[[ $(terminal display -p '#{pane_title}') != owned ]] || fail "a job's name has acted on the terminal"
press End
shows '^17-32 of 32'
press Up
shows '^16-31 of 32'
press / SWEEP2x BSpace Enter
shows '^/SWEEP2 +1-11 of 11'
press Escape
shows '^1-16 of 32'
press s
shows 'order: newest'
submit -H -J latecomer --wrap true >/dev/null
shows latecomer
press '?'
shows 'only your own jobs'
press x

terminal resize-window -x 60 -y 9
shows '^1-5 of 33'
terminal resize-window -x 120 -y 40
shows '^1-33 of 33'

kill_daemon slurmctld
shows '^Out of date: '
press 2
shows '^g1 +mixed'
start_daemons
hides 'Out of date'

press C-z
is_given_back 148
press fg Enter
on_screen has_modes 100
shows '^g1 +mixed'
press q
is_given_back 0

start_top nodes
press C-c
is_given_back 130

# It leaves at once, even while it waits for a controller that does not answer.
start_top
kill -STOP "$(daemon_pid slurmctld)"
shows '^Out of date: '
press q
is_given_back 0
kill -CONT "$(daemon_pid slurmctld)"
terminal kill-server
