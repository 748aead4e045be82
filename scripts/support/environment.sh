# Sourced by the scripts, with $root set to the repository root.

# ensure_venv DIRECTORY PROFILE PIP_ARGUMENTS...
# Creates or updates the virtual environment $root/DIRECTORY. PROFILE.stamp holds a checksum of the
# requirements, so an up-to-date environment is recognized without starting Python.
ensure_venv() {
    venv_directory="$root/$1"
    profile="$2"
    shift 2
    checksum=$({ echo "$root $*"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
    if [ -x "$venv_directory/bin/python" ] && [ ! -e "$venv_directory/installing" ] &&
        [ "$(cat "$venv_directory/$profile.stamp" 2>/dev/null)" = "$checksum" ]; then
        return
    fi
    "${PYTHON:-python3}" "$root/scripts/support/install.py" \
        "$venv_directory" "$profile" "$checksum" "$@" </dev/null >&2
}
