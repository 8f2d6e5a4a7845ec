#!/usr/bin/env bash
# Token login, both kinds of credentials file, and what keeps one user's images from another.
# shellcheck source=tests/e2e/lib/images.sh
source "$(dirname "$0")/lib/images.sh"
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout "$TOP/key" -out "$TOP/cert" 2>/dev/null
REGISTRY_PASSWORD=$REGISTRY_PASSWORD start_server token "$TOP/key" "$TOP/cert" "$REGISTRY_USER"
REGISTRY_AUTH="{token: {realm: \"http://$SERVER/token\", service: test, issuer: test, rootcertbundle: $TOP/cert}}"
start_registry
start_with_cache TagLifetime=0

marked open
push_built public/app:1
marked private
push_built team/app:1
image=$REGISTRY#team/app:1

expect_output open inside "$REGISTRY#public/app:1" cat /mark
expect_error "refused access without a login" inside "$image" true

mkdir -p "$HOME1/.docker"
docker_login() {
  echo "{\"auths\": {\"$REGISTRY\": {\"auth\": \"$(printf %s "$REGISTRY_USER:$1" | base64 -w0)\"}}}" \
    >"$HOME1/.docker/config.json"
}
docker_login wrong-s3cret
expect_error "refused the login from $HOME1/.docker/config.json" inside "$image" true
docker_login "$REGISTRY_PASSWORD"
expect_output private inside "$image" cat /mark

# enroot's file comes first.
docker_login wrong-s3cret
mkdir enroot
printf 'machine 127.0.0.1 login %s password %s\r\n' "$REGISTRY_USER" "\$API_KEY" >enroot/.credentials
export ENROOT_CONFIG_PATH=$WORK/enroot
API_KEY=$REGISTRY_PASSWORD expect_output private inside "$REGISTRY_USER@$image" cat /mark
expect_error "that the job does not have" inside "$image" true
unset ENROOT_CONFIG_PATH

# Having the digest is no way to an image that another user has pulled.
digest=$(digest_of team/app:1)
expect_error "refused access without a login" \
  as user2 srun -w c1 --container-image="$REGISTRY#team/app@$digest" true
expect_output private cat "$CACHE1/images/${digest/:/-}/rootfs/mark"
expect_error "Permission denied" as user2 cat "$CACHE1/images/${digest/:/-}/rootfs/mark"
expect_error "Permission denied" as user2 mkdir "$CACHE1/images/sha256-0"

expect_error "a password does not belong in it" inside "ann:s3cret@$image" true
await_empty
sacct -a -P -o ALL >"$TOP/history"
pair=$(printf %s "$REGISTRY_USER:$REGISTRY_PASSWORD" | base64 -w0)
expect_status 1 grep -rlF -e s3cret -e "$pair" "$CLUSTER/log" "$TOP/history" "$TOP/cache"
