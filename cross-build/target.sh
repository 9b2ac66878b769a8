# One ARM target: its Debian root, its wheels, and a Python that runs them under qemu-user. Sourced by common.sh.

# target arm64|armhf: sets what the other functions here work on. Downloads go in $fetched, this tree's build in $base.
target() {
    arch=$1
    case $arch in
    arm64)
        machine=aarch64 triplet=aarch64-linux-gnu qemu='qemu-aarch64 -cpu cortex-a53'
        from_debian=() not_from_pip='^$' pip_options=() abi_flags=
        ;;
    armhf)
        # These projects publish no 32-bit ARM wheels, and Debian has no pyrage, nor soxr before trixie.
        machine=armv7l triplet=arm-linux-gnueabihf qemu='qemu-arm -cpu max'
        from_debian=(python3-numpy python3-cffi python3-typing-extensions libsndfile-dev python3-hypothesis)
        not_from_pip='^(numpy|hypothesis|scipy|pyrage|soxr)' pip_options=(--no-deps)
        # time_t grew to 64 bits after bookworm, and this machine's compiler knows only its own release's choice.
        abi_flags='-D_FILE_OFFSET_BITS=64 -U_TIME_BITS'
        [[ $release == bookworm ]] || abi_flags+=' -D_TIME_BITS=64' from_debian+=(python3-soxr)
        ;;
    *) fail "no such target: $arch. The targets are arm64 and armhf." ;;
    esac
    fetched=$cache/$release/$arch
    base=$fetched/$checkout
    sysroot=$fetched/sysroot
    # Debian's cross compiler would look among its own C library's headers before the target's.
    compiler="$triplet-gcc --sysroot=$sysroot -isystem $sysroot/usr/include/$triplet -isystem $sysroot/usr/include $abi_flags"
    once "$fetched/apt" make_apt_lists "$(head -n1 "$cache/mirror")"
    once "$sysroot" make_sysroot "${from_debian[@]}"
    python_version=$(readlink "$sysroot/usr/bin/python3")
    python_version=${python_version#python}
}

# apt-get for the target, with this machine's settings but none of its state.
target_apt() {
    apt-get -qq -o APT::Architecture="$arch" -o APT::Architectures="$arch" -o APT::Install-Recommends=false \
        -o Dir::Etc::SourceList="$fetched/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
        -o Dir::State="$fetched/apt" -o Dir::State::status="$fetched/apt/status" -o Dir::Cache="$fetched/apt" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

make_apt_lists() {
    mkdir -p "$fetched/apt/lists/partial"
    touch "$fetched/apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $1 $release main" >"$fetched/apt/sources.list"
    target_apt update --error-on=any
}

# fetch FOLDER PACKAGE...: downloads the packages and all that they depend on.
fetch() {
    mkdir -p "$1/partial"
    target_apt -o Dir::Cache::archives="$1" install --download-only "${@:2}"
}

# unpack ROOT DEB...: the files alone. Install scripts would need ARM programs to run on this machine.
unpack() {
    local root=$1 name
    for name in bin sbin lib; do
        mkdir -p "$root/usr/$name"
        ln -sfn "usr/$name" "$root/$name"
    done
    for name in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$name" | tar -x --keep-directory-symlink --exclude=./usr/share/{doc,man,locale} -C "$root"
    done
}

make_sysroot() {
    say "$arch: unpacking Debian $release"
    fetch "$sysroot/debs" python3 libpython3-dev libasound2-dev libstdc++6 libopus0 "$@"
    # SciPy's package depends on a whole C++ compiler, which the tests' oracles do not need.
    [[ $arch == arm64 ]] || (cd "$sysroot/debs" && target_apt download python3-scipy python3-decorator liblbfgsb0)
    unpack "$sysroot" "$sysroot"/debs/*.deb
    rm -r "$sysroot/debs"
}

# cross_wheel SOURCE FOLDER: this machine's pip, with the target's compiler and headers.
cross_wheel() {
    local tag=cp${python_version/./}
    rm -rf "$2"
    CC=$compiler LDSHARED="$compiler -shared -L$sysroot/usr/lib/$triplet" \
        CFLAGS="-O2 -DNDEBUG -I$sysroot/usr/include/python$python_version" \
        _PYTHON_HOST_PLATFORM=linux-$machine SETUPTOOLS_EXT_SUFFIX=.cpython-${tag#cp}-$triplet.so \
        pip wheel --no-build-isolation --no-deps --no-cache-dir --no-binary :all: --wheel-dir "$2" "$1"
    "$tools/wheel" tags --remove --python-tag "$tag" --abi-tag "$tag" "$2"/*.whl >/dev/null
}

# target_install FOLDER PIP_ARGUMENT...
target_install() {
    local platforms=(--platform={linux,manylinux2014,manylinux_2_{17..36}}_$machine)
    pip install --target "$1" "${platforms[@]}" --python-version "$python_version" --only-binary :all: \
        --no-compile --find-links "$fetched/alsa-wheel" "${@:2}"
}

make_wheels() {
    say "$arch: building the wheels"
    once "$fetched/alsa-wheel" cross_wheel "$(requirements | grep ^pyalsaaudio)" "$fetched/alsa-wheel"
    copy_source "$base/source"
    # A module that has left the tree must leave the wheel too.
    [[ ! -d $base/source/build ]] || find "$base/source/build" -path '*/lib.*' -type f ! -name '*.so' -delete
    cross_wheel "$base/source" "$base/wheel"
}

# Installs the wheel in $base/venv, whose bin/python and bin/neckband run on this machine like any other program.
make_venv() {
    local venv=$base/venv site=$base/venv/lib/python$python_version/site-packages libraries=$sysroot/usr/lib/$triplet
    local wanted=$(board_requirements | grep -Ev "$not_from_pip")
    local from_pip=$fetched/libraries-$(fingerprint "$wanted")
    once "$from_pip" target_install "$from_pip" "${pip_options[@]}" $wanted
    rm -rf "$venv"
    target_install "$site" --no-deps "$base"/wheel/*.whl
    printf '%s\n' "$from_pip" "$fetched/test-libraries" "$sysroot/usr/lib/python3/dist-packages" >"$site/libraries.pth"
    echo "home = $sysroot/usr/bin" >"$venv/pyvenv.cfg"
    mkdir "$venv/bin"
    # This machine's Python cannot compile bytecode for another version, so the target's must keep its own.
    # -0 makes this script sys.executable, so the tests can start Python again with no binfmt_misc.
    cat >"$venv/bin/python" <<SCRIPT
#!/bin/sh
exec $qemu -U QEMU_PLUGIN -U PYTHONDONTWRITEBYTECODE -L '$sysroot' -E LD_LIBRARY_PATH='$libraries/blas:$libraries/lapack' -0 '$venv/bin/python' '$sysroot/usr/bin/python3' "\$@"
SCRIPT
    sed "1c #!$venv/bin/python" "$site/bin/neckband" >"$venv/bin/neckband"
    chmod +x "$venv"/bin/*
}

# counted SCRIPT ARGUMENT...: runs one of the Python tools here on the arm64 build of the tree as it is now.
counted() {
    host_tools
    target arm64
    make_wheels
    make_venv
    gcc -O2 -Wall -shared -fPIC -o "$base/counter.so" "$here/counter.c"
    TARGET_DIR=$base "$tools/python" -B "$here/$1" "${@:2}"
}
