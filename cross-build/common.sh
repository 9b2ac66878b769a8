# Sourced by the commands in this folder. Everything is made under $cache, and nothing outside it but dist/.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
repo=$(dirname "$here")
release=${RELEASE:-trixie}
cache=$(realpath -m "${CROSS_BUILD_DIR:-$repo/build/cross}")
tools=$cache/tools/bin
export OPENBLAS_NUM_THREADS=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

say() { echo "== [${SECONDS} s] $*" >&2; }
fail() { echo "error: $*" >&2; exit 1; }
pip() { "$tools/python" -m pip --quiet --quiet "$@"; }
fingerprint() { cksum <<<"$1" | cut -d' ' -f1; }

# Several checkouts may share the downloads in one CROSS_BUILD_DIR. Kernels built with other flags are kept apart too.
checkout=checkout-$(fingerprint "$repo${KERNEL_CFLAGS:-}")

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Prints the comment at the top of the command.
case ${1:-} in -h | --help) sed -n '2,/^[^#]/s/^# \?//p' "$0"; exit ;; esac

# need PACKAGE...: installs those that this machine lacks.
need() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# The Debian mirror that this machine's apt uses, which apt can tell only once it has fetched its lists.
mirror() {
    local ask=(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian')
    "${ask[@]}" | grep . || { as_root apt-get -qq update && "${ask[@]}" | grep .; } ||
        fail "this machine's apt has no Debian mirror among its sources."
}

# once FOLDER COMMAND...: makes FOLDER afresh, unless the same command has finished making it before.
once() {
    local folder=$1 recipe
    shift
    recipe="$* $(declare -f "$1")"
    mkdir -p "$folder"
    {
        flock 9
        [[ -f $folder.made && $(<"$folder.made") == "$recipe" ]] && return
        rm -rf "$folder" "$folder.made"
        mkdir "$folder"
        "$@"
        echo "$recipe" >"$folder.made"
    } 9>"$folder.lock"
}

# side_by_side COMMAND...: runs each quoted command at once, prints their outputs in turn, and fails if one does.
side_by_side() {
    local command logs jobs=() job status=0
    logs=$(mktemp -d)
    for command; do
        (eval "$command") >"$logs/${#jobs[@]}" 2>&1 &
        jobs+=($!)
    done
    for job in "${!jobs[@]}"; do
        wait "${jobs[job]}" || status=1
        cat "$logs/$job"
    done
    rm -r "$logs"
    return $status
}

make_tools() {
    /usr/bin/python3 -m venv "$cache/tools"
    pip install 'setuptools>=77' Cython wheel numpy soundfile
}

host_tools() {
    need debian-archive-keyring python3-venv rsync qemu-user llvm gcc libc6-dev \
        gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
    once "$cache/tools" make_tools
    [[ -s $cache/mirror ]] || mirror >"$cache/mirror"
}

# requirements [EXTRA]: what pyproject.toml asks for, one a line, without markers, which pip would judge by this machine.
requirements() {
    "$tools/python" - "$repo/pyproject.toml" "$@" <<'PYTHON'
import sys, tomllib
project = tomllib.load(open(sys.argv[1], "rb"))["project"]
for line in project["optional-dependencies"][sys.argv[2]] if sys.argv[2:] else project["dependencies"]:
    print(line.partition(";")[0].replace(" ", ""))
PYTHON
}

# The board does without PyAV, which is larger than all the rest. WAV and FLAC files do not need it.
board_requirements() { requirements | grep -Ev '^av\b'; }

# copy_source FOLDER: touches only the files that differ, so that a second build compiles only those.
copy_source() {
    mkdir -p "$1"
    rsync -rlp --checksum --delete --exclude='*.so' --exclude=__pycache__ \
        "$repo"/{neckband,cext,setup.py,pyproject.toml,MANIFEST.in,README.md} "$1"
}

# run_tests PYTHON PYTEST_ARGUMENT...: away from the tree, whose own neckband/ would hide the installed one.
run_tests() {
    mkdir -p "$base/suite"
    rsync -a --delete --exclude=__pycache__ "$repo"/{tests,scenes,systemd,docs,pyproject.toml} "$base/suite"
    (cd "$base/suite" && "$1" -m pytest -q -p no:cacheprovider "${@:2}")
}

source "$here/target.sh"
