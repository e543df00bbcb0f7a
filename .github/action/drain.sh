#!/usr/bin/env bash
# The steps of action.yml. They need only curl and jq, so a job has nothing to install.
set -euo pipefail
shopt -s inherit_errexit

fail() {
  echo "error: $*" >&2
  exit 1
}

# Headers go through a pipe, since other users can read a command line.
fetch() {
  curl --silent --show-error --connect-timeout 10 --max-time 60 --retry 8 --retry-connrefused \
    --header @<(printf 'Authorization: Bearer %s\n' "$1") "${@:2}"
}

# An OIDC token lasts minutes and a drain may last hours, so each call gets a new one.
token() {
  local given=${EBBTIDE_TOKEN:-}
  if [[ -n ${given//[[:space:]]/} ]]; then
    echo "${given//[[:space:]]/}"
  elif [[ -n ${ACTIONS_ID_TOKEN_REQUEST_URL:-} ]]; then
    fetch "$ACTIONS_ID_TOKEN_REQUEST_TOKEN" --fail --get --data-urlencode "audience=$AUDIENCE" \
      --url "$ACTIONS_ID_TOKEN_REQUEST_URL" | jq --raw-output --exit-status .value
  else
    fail "give the job the permission 'id-token: write', or this step a token"
  fi
}

# The answer goes to a file, which curl empties before it tries again. A pipe would get both answers.
api() {
  local bearer status url=${EBBTIDE_URL//[[:space:]]/}
  bearer=$(token)
  status=$(fetch "$bearer" --retry-all-errors --output "$answer" --write-out '%{http_code}' \
    --header 'Content-Type: application/json' --url "${url%/}/v1$1" "${@:2}")
  [[ $status == 2* ]] || fail "the server answered $status: $(jq . "$answer" 2>/dev/null)"
  cat "$answer"
}

request() {
  jq --null-input '
    def trimmed: (. // "") | gsub("^\\s+|\\s+$"; "");
    def given: with_entries(select(.value | length > 0));
    {on_conflict: "attach"}
    + ({
        nodes: [env.NODES // "" | scan("[^\\s,]+") | ltrimstr("node/")],
        selector: (env.SELECTOR | trimmed),
        reason: (env.REASON | trimmed)
      } | given)
    + (env.REQUEST | trimmed | if . == "" then {} else fromjson end)
  ' || fail "the input 'request' is not a JSON object"
}

news() {
  jq --raw-output '
    "\(.state): \(.progress.nodes | del(.total) | to_entries | map(select(.value > 0) | "\(.value) \(.key)") | join(", "))",
    (.blockers[] | select(.routine | not) | "blocked: \(.message). \(.remedy)"),
    (.warnings[] | "warning: \(.message)"),
    (.error // empty | "error: \(.)")
    | gsub("[[:cntrl:]]"; " ")'
}

drain() {
  local body drain id state report shown=
  body=$(request)
  drain=$(api /drains --header "Idempotency-Key: $(random)" --data-binary @- <<<"$body")
  id=$(jq --raw-output .id <<<"$drain")
  echo "id=$id" >>"$GITHUB_OUTPUT"
  echo "Following drain $id"
  until [[ ${state:-} =~ ^(done|failed|cancelled)$ ]]; do
    drain=$(api "/drains/$id?wait=5s")
    state=$(jq --raw-output .state <<<"$drain")
    report=$(news <<<"$drain")
    grep --invert-match --line-regexp --fixed-strings --regexp "$shown" <<<"$report" || true
    shown=$report
  done
  echo "state=$state" >>"$GITHUB_OUTPUT"
  [[ $state == "done" ]]
  check "$id"
}

# The state is history. The next step may delete the machines, so the server has to look at them now.
check() {
  local result
  result=$(api "/drains/$1/check")
  jq --raw-output '.failures[] | "error: \(.message). \(.remedy)" | gsub("[[:cntrl:]]"; " ")' <<<"$result"
  [[ $(jq .passed <<<"$result") == true ]] || fail "the drain is done, but its nodes cannot be switched off now"
}

cancel() {
  api "/drains/${DRAIN:?}/cancel" --data '{"reason": "the job was cancelled"}' >/dev/null
  echo "Asked to cancel drain $DRAIN"
}

random() {
  od -An -N16 -tx1 /dev/urandom | tr -d ' \n'
}

answer=$(mktemp)
# Messages quote the cluster, and the runner must not read them as workflow commands.
resume=$(random)
exec 2>&1
echo "::stop-commands::$resume"
trap 'rm -f "$answer"; echo "::$resume::"' EXIT

case ${1:-} in
  drain) drain ;;
  cancel) cancel ;;
  *) fail "usage: drain.sh drain|cancel" ;;
esac
