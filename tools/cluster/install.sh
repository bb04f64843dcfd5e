#!/usr/bin/env bash
# usage: install.sh PACKAGE...
#
# Installs Debian packages without their services. Debian starts and enables a daemon when it is
# installed, so the packages are set up in namespaces that reach neither the machine's service
# manager nor its network, and that end with the installation.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
apt_install=(apt-get install -y -qq --no-install-recommends)

services() { find /etc/init.d -mindepth 1 -printf '%f\n' | sort; }

disable_new_services() {
  local service
  for service in $(comm -13 <(echo "$services_before") <(services)); do
    update-rc.d "$service" disable
  done
}

if [[ $1 == --inside ]]; then
  mount -t tmpfs tmpfs /run
  mkdir /run/lock
  exec "${apt_install[@]}" --no-download "${@:2}"
fi

apt-get update -qq
"${apt_install[@]}" --download-only "$@" >/dev/null
services_before=$(services)
trap disable_new_services EXIT
unshare --net --mount --pid --mount-proc --kill-child "$0" --inside "$@" >/dev/null
