#!/usr/bin/env bash
# etcd behind TLS with client certificates, and what is said when they or the settings are wrong.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/etcd.sh
source "$HARNESS/etcd.sh"
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
make_authority() { openssl req -x509 "${new_key[@]}" -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" 2>/dev/null; }
# certify NAME AUTHORITY ADDRESS. A member's gateway is a client of that member.
certify() {
  openssl req -x509 "${new_key[@]}" -subj "/CN=$1" -CA "$2.pem" -CAkey "$2.key" -keyout "$1.key" -out "$1.pem" \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$3" \
    -addext extendedKeyUsage=serverAuth,clientAuth 2>/dev/null
}
make_authority site
make_authority other
certify member site 127.0.0.1
certify controller site 127.0.0.1
certify stranger other 127.0.0.1
SCHEME=https start_etcd 1 --cert-file "$WORK/member.pem" --key-file "$WORK/member.key" \
  --trusted-ca-file "$WORK/site.pem" --client-cert-auth

configure() { write_config "DroverEtcdEndpoints=$1" "DroverEtcdParameters=$2"; }
refuses() { configure "$2" "$3" && expect_error "$1" drover etcd status; }
own=cert_file=work/controller.pem,key_file=work/controller.key

# The first endpoint is a member that is down.
configure "https://127.0.0.1:$(free_ports 1),$endpoints" "ca_file=work/site.pem,$own,prefix=/site,lease_ms=4500"
start_daemons
expect_output secure srun echo secure
expect_match '^State: [0-9a-f]+, under /site/$' drover etcd status
expect_match '^Member https://.*: no connection$' drover etcd status
kill_daemon slurmctld TERM

# Only the last try's reason is told, and each try has a third of the lease.
refuses 'certificate' "$endpoints" "lease_ms=4500,ca_file=work/other.pem,$own"
refuses 'out of reach' "$endpoints" lease_ms=900,ca_file=work/site.pem
refuses 'out of reach' "$endpoints" lease_ms=900,ca_file=work/site.pem,cert_file=work/stranger.pem,key_file=work/stranger.key
refuses 'out of reach' "${endpoints/https/http}" lease_ms=300
refuses 'work/none.pem' "$endpoints" ca_file=work/none.pem
refuses 'go together' "$endpoints" cert_file=work/controller.pem
refuses 'all start with https://' "${endpoints/https/http}" ca_file=work/site.pem
refuses 'is not http://HOST:PORT' 127.0.0.1:2379 lease_ms=900
refuses 'is not http://HOST:PORT' https://127.0.0.1 lease_ms=900
refuses 'quota_mib' "$endpoints" quota=1
refuses '300' "$endpoints" lease_ms=5
write_config DroverEtcdParameters=lease_ms=900
expect_error 'without DroverEtcdEndpoints' drover etcd status
