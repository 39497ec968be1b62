#!/bin/sh
# Put the system libraries that Qt lacks here into the folder $1, on Debian and its relatives.
# It needs no root and changes nothing outside that folder. The Makefile tells Qt where they are.
set -eu
folder=$1
needed="libasound2t64 | libasound2, libglib2.0-0t64 | libglib2.0-0, libbrotli1, libdbus-1-3,
libegl1, libfontconfig1, libgbm1, libgl1, libgssapi-krb5-2, libnss3, libx11-xcb1, libxcb-cursor0,
libxcb-dri3-0, libxcb-icccm4, libxcb-keysyms1, libxcb-randr0, libxcb-shape0, libxcb-shm0,
libxcb-sync1, libxcb-xfixes0, libxcomposite1, libxdamage1, libxkbcommon-x11-0, libxkbfile1,
libxrandr2, libxtst6"
needed=$(echo $needed)

command -v apt-get >/dev/null || exit 0
if LC_ALL=C apt-get --simulate satisfy "$needed" 2>/dev/null | grep -q "^0 upgraded, 0 newly"; then
    exit 0
fi

echo "Fetching the system libraries that Qt needs"
apt=$(mktemp -d)
trap 'rm -rf "$apt"' EXIT
mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$folder"
set -- -qq -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o Debug::NoLocking=true
apt-get "$@" update || true  # one broken source need not stop the others
apt-get "$@" --download-only --no-install-recommends satisfy "$needed"
find "$apt/archives" -name '*.deb' -exec dpkg-deb --extract {} "$apt/unpacked" \;
find "$apt/unpacked" -path '*/lib/*-linux-*/*.so*' -exec cp -P {} "$folder" \;
