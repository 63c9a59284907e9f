#!/bin/sh
# usage: install_packages.sh LIST...
# Installs the missing packages of requirements/apt/LIST.txt. Where it cannot, it names them and
# lets the build go on, since they may be there under other names.
set -eu
cd "$(dirname "$0")/../requirements/apt"

wanted=$(for list in "$@"; do sed 's/#.*//' "$list.txt"; done | xargs)

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  echo "This system has no apt. If a step fails, install its equivalents of: $wanted" >&2
  exit 0
fi

# A package may also be provided by another, as gcc-aarch64-linux-gnu is by gcc on AArch64.
installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides}\n' |
  sed -n 's/^installed //p' | tr ', ' '\n')
missing=
for package in $wanted; do
  echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

apt_get() {
  if [ "$(id -u)" = 0 ]; then
    DEBIAN_FRONTEND=noninteractive apt-get "$@"
  else
    sudo env DEBIAN_FRONTEND=noninteractive apt-get "$@"
  fi
}

echo "Installing$missing"
apt_get -qq update || true # One broken source need not stop the installation.
# shellcheck disable=SC2086
apt_get -qq -y -o DPkg::Lock::Timeout=300 install --no-install-recommends $missing >/dev/null ||
  echo "Could not install these. If a step fails, install them or their equivalents:$missing" >&2
