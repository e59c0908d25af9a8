# Sourced by the other scripts: makes .venv, and keeps it in step with pyproject.toml and constraints.txt.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
    for name in ${PYTHON:+"$PYTHON"} python3.11 python3 python; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "Redrive needs Python 3.11 or later. Install it, or set PYTHON to where it is." >&2
    return 1
}

make_venv() {
    if ! "$venv/bin/uv" --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv "$venv" >&2
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -c "$root/constraints.txt" uv >&2
    fi
}

# install NAME [OPTION...]: installs Redrive with what the options add, unless that has been done.
install() {
    local stamp=$venv/.installed-$1 wanted
    shift
    wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
    if [[ ! -x $venv/bin/redrive || $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
        echo "Installing Redrive into $venv" >&2
        make_venv
        (cd "$root" && "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --compile-bytecode \
            --constraints constraints.txt --editable . "$@")
        echo "$wanted" >"$stamp"
    fi
    # Where PYTHONDONTWRITEBYTECODE is set, every command would otherwise compile the package anew.
    "$venv/bin/python" -m compileall -q "$root/src" >&2
}

install_for_development() {
    install development --requirements pyproject.toml --all-extras --group dev
    export PATH=$venv/bin:$PATH VIRTUAL_ENV=$venv
    cd "$root"
}
