# shellcheck shell=bash
# Shared by the scripts that run the tests, the benchmark and CI. Source it from the repository's root.

mkdir -p "${MUSTER_TEST_TOOLS:=target/tools}"
MUSTER_TEST_TOOLS=$(cd "$MUSTER_TEST_TOOLS" && pwd)
export MUSTER_TEST_TOOLS
PATH=$PATH:/usr/sbin:/sbin

have() { command -v "$1" >/dev/null; }

# install_packages PROGRAM[=PACKAGE]...: installs the missing ones where it can, and names them where it cannot.
install_packages() {
    local wanted missing=()
    for wanted; do
        have "${wanted%=*}" || missing+=("${wanted#*=}")
    done
    ((${#missing[@]})) || return 0
    if ((EUID == 0)) && have apt-get; then
        echo "Installing ${missing[*]}" >&2
        apt-get update -qq >&2 || true
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2 && return 0
    fi
    echo "Not installed: ${missing[*]}" >&2
}

# as_root COMMAND...: scratch hosts need root. Anyone else gets it in a user namespace, if the system allows those.
as_root() {
    if ((EUID != 0)) && unshare --map-root-user true 2>/dev/null; then
        unshare --map-root-user "$@"
    else
        "$@"
    fi
}
