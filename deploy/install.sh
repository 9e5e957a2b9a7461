#!/bin/sh
# install.sh [NODE]       install or upgrade softherm from this checkout; with NODE, also prepare that node's folder
# install.sh --uninstall  remove the program, and keep site files, models and state
#
# DESTDIR puts every file under another root.
set -eu
umask 022

source=$(cd "$(dirname "$0")/.." && pwd)
root=${DESTDIR:-}
home=$root/opt/softherm
command=$root/usr/local/bin/softherm
unit=$root/etc/systemd/system/softherm@.service
rules=$root/etc/udev/rules.d/99-softherm.rules

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

uninstall() {
    systemctl stop 'softherm@*.service'
    rm -f "$root"/etc/systemd/system/*.wants/softherm@*.service "$unit" "$rules" "$command"
    rm -rf "$home"
    systemctl daemon-reload
    echo "Removed. /etc/softherm, /var/lib/softherm and the user softherm are kept."
}

# The new release is built and tried beside the running one, so that a failed upgrade changes nothing.
install_program() {
    mkdir -p "$home"
    release=$(mktemp -d "$home/release-XXXXXX")
    trap 'rm -rf "$release"' EXIT
    chmod 755 "$release"
    "$source/deploy/make-venv.sh" "${PYTHON:-/usr/bin/python3}" "$release"
    "$release/bin/pip" install --quiet "${source}[sparkplug]"
    "$release/bin/softherm" --version
    for site in "$root"/etc/softherm/*/site.toml; do
        if [ -e "$site" ] && systemctl is-active --quiet "softherm@$(basename "$(dirname "$site")")"; then
            "$release/bin/softherm" check "$site" >/dev/null || fail "nothing was changed, since $site would not start"
        fi
    done
    trap - EXIT

    id softherm >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/softherm --shell /usr/sbin/nologin softherm
    ln -sfn "$(basename "$release")" "$home/current"
    mkdir -p "$(dirname "$command")"
    ln -sf "$home/current/bin/softherm" "$command"
    install -D -m 644 "$source/deploy/softherm@.service" "$unit"
    install -D -m 644 "$source/deploy/99-softherm.rules" "$rules"
    systemctl daemon-reload
    systemctl try-restart 'softherm@*.service'
    find "$home" -maxdepth 1 -name 'release-*' ! -path "$release" -exec rm -rf {} +
}

prepare_node() {
    folder=$root/etc/softherm/$1
    mkdir -p "$folder"
    [ -e "$folder/site.toml" ] || sed "s/^node = \"[^\"]*\"/node = \"$1\"/" "$source/config/site.toml" >"$folder/site.toml"
    [ -e "$folder/state" ] || ln -sfn "$root/var/lib/softherm" "$folder/state"
    echo "Next: edit $folder/site.toml, then: sudo systemctl enable --now softherm@$1"
}

[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run this with sudo"
case ${1:-} in
--uninstall) uninstall ;;
-* | *[!A-Za-z0-9_-]*) fail "usage: install.sh [NODE | --uninstall], where NODE has only letters, digits, - and _" ;;
*)
    install_program
    [ -z "${1:-}" ] || prepare_node "$1"
    ;;
esac
