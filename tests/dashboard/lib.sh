# shellcheck shell=bash
# For the tests of the dashboard. Source it after the harness.
#
#   needs_browser               Skips the test without Chromium, its driver and Selenium.
#   start_web [PREFIX...]       Runs `drover web`, as in `start_web as user1`. Sets $LINK and $ADDRESS.
#   browse SCRIPT [ARGUMENT...] Runs one of this folder's scripts, which signs in with $LINK.
#   sign_in NAME TOKEN          As a browser does. `ask NAME PATH [OPTION...]` then prints an answer.
dashboard_tests=$HARNESS/../../dashboard
unset BROWSER DISPLAY WAYLAND_DISPLAY DROVER_GATEWAY XDG_RUNTIME_DIR
export no_proxy='*'

needs_browser() {
  { command -v chromium && command -v chromedriver && python3 -c 'import selenium'; } >/dev/null 2>&1 ||
    skip 'this test needs chromium, chromium-driver and python3-selenium'
}

# shellcheck disable=SC2120
start_web() {
  rm -f "$TOP/link"
  "$@" drover web >"$TOP/link" 2>>"$CLUSTER/log/web.log" &
  disown
  await_file "$TOP/link"
  LINK=$(head -n 1 "$TOP/link")
  ADDRESS=${LINK%%#*}
  export LINK ADDRESS
}

browse() { TOP=$TOP PYTHONDONTWRITEBYTECODE=1 python3 "$dashboard_tests/$1" "${@:2}"; }

sign_in() {
  curl -fsS -X POST -c "$TOP/$1.cookies" -H "Authorization: Bearer $2" "${ADDRESS}ui/v1/sign-in" |
    sed -E 's/.*"proof":"([0-9a-f]+)".*/X-Drover-Proof: \1/' >"$TOP/$1.proof"
}

ask() { curl -sS -b "$TOP/$1.cookies" -H "@$TOP/$1.proof" "${@:3}" "${ADDRESS}ui/v1/$2"; }
