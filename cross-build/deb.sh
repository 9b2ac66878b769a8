# The .deb: a ready virtual environment in /usr/lib/neckband. It carries its own libraries because Debian's pyalsaaudio
# hides overruns, its NumPy has no single-precision FFT, and it has no pyrage.

# make_deb FOLDER: for the current target, from its wheel.
make_deb() {
    local root=$base/deb wheel version alsa
    local venv=$root/usr/lib/neckband
    local site=$venv/lib/python$python_version/site-packages
    say "$arch: packing the .deb"
    wheel=$(echo "$base"/wheel/*.whl)
    version=$(basename "$wheel" | cut -d- -f2)
    rm -rf "$root"
    umask 022

    target_install "$site" --no-deps "$wheel"
    install -Dm755 <(sed '1c #!/usr/lib/neckband/bin/python -I' "$site/bin/neckband") "$root/usr/bin/neckband"
    rm -r "$site/bin"
    target_install "$site" $(board_requirements)
    rm -rf "$site"/{bin,numpy/{f2py,distutils,_core/include},*.dist-info/direct_url.json}
    find "$site" -type d -name tests -prune -exec rm -r {} +
    mkdir "$venv/bin"
    ln -s /usr/bin/python"$python_version" "$venv/bin/python"
    echo 'home = /usr/bin' >"$venv/pyvenv.cfg"

    install -Dm644 "$repo/systemd/neckband.service" -t "$root/usr/lib/systemd/system"
    install -Dm644 "$repo/systemd/neckband.sysusers" "$root/usr/lib/sysusers.d/neckband.conf"
    install -Dm644 "$repo/systemd/neckband.rules" "$root/usr/lib/udev/rules.d/70-neckband.rules"
    install -Dm644 "$repo"/{README.md,neckband/config/config.example.toml} -t "$root/usr/share/doc/neckband"
    install -Dm644 "$repo"/docs/*.md -t "$root/usr/share/doc/neckband/docs"
    install -d "$root/etc/neckband"

    install -Dm755 "$here"/debian/{postinst,prerm,postrm} -t "$root/DEBIAN"
    alsa=libasound2t64
    [[ $release != bookworm ]] || alsa=libasound2
    sed -e "s/@ALSA@/$alsa/; s/@VERSION@/$version+$release/; s/@ARCH@/$arch/; s/@PYTHON@/$python_version/" \
        -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" "$here/debian/control" >"$root/DEBIAN/control"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zxz -z1 --build "$root" "$1" >/dev/null
}
