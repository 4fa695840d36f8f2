# What ./conform, ./check and .ci/run share. All that is installed goes into build/.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/build/venv
wheels=$root/build/cuda
jobs=$(nproc)
PATH=$PATH:$venv/bin

say() { printf '%s\n' "$*" >&2; }
stop() {
    say "cupact: $*"
    exit 2
}
have() { command -v "$1" >/dev/null; }

require_tools() {
    [[ $(uname) == Linux ]] || stop "it runs only on Linux."
    have "${CC:-gcc}" || stop "${CC:-gcc} is missing. Install it: apt install gcc, or dnf install gcc."
    have "${CXX:-g++}" || stop "${CXX:-g++} is missing. Install it: apt install g++, or dnf install gcc-c++."
    [[ $(cmake --version 2>/dev/null) =~ ([0-9]+)\.([0-9]+) ]] &&
        ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 404)) ||
        stop "CMake 4.4 or newer is missing. Install it: pipx install cmake."
    for python in python3 python3.{15..11}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    stop "Python 3.11 or newer is missing. Install it: apt install python3, or dnf install python3.12."
}

require_python_headers() {
    [[ -f $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
        stop "Python's headers are missing. Install them: apt install python3-dev, or dnf install python3-devel."
}

pip_install() {
    if ! "$venv/bin/python" -m pip --version &>/dev/null; then
        "$python" -m venv --clear "$venv" >&2 ||
            stop "Python cannot make a virtual environment. Install it: apt install python3-venv."
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2 ||
        stop "pip could not install $*. It needs to reach PyPI."
}

# configure PRESET FOLDER [OPTION...]
configure() {
    local preset=$1 folder=$2 log=$2/configure.log
    shift 2
    mkdir -p "$folder"
    have make || have ninja || pip_install ninja
    # Unlike make, it compiles the cases while the model builds.
    if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    local command=(cmake -S "$root" --preset "$preset" -B "$folder" "$@")
    "${command[@]}" &>"$log" && return
    if grep -q "No usable CUDA Toolkit" "$log"; then
        if [[ ! -d $wheels ]]; then
            say "No usable CUDA Toolkit here, so NVIDIA's wheels go into build/cuda (400 MB)."
            pip_install --upgrade --target "$wheels.partial" -r "$root/.ci/cuda-requirements.txt"
            mv "$wheels.partial" "$wheels"
        fi
        "${command[@]}" "-DCUDAToolkit_ROOT=$wheels/nvidia/cu13" &>"$log" && return
    fi
    cat "$log" >&2
    stop "CMake could not configure the build. If the checkout has moved, delete its build folder."
}

# build PRESET NAME [OPTION...] builds into build/NAME, and shows the log only on failure.
build() {
    local preset=$1 name=$2 folder=$root/build/$2
    shift 2
    configure "$preset" "$folder" "$@"
    say "Building in build/$name ..."
    cmake --build "$folder" -j "$jobs" &>"$folder/build.log" && return
    cat "$folder/build.log" >&2
    stop "the build failed."
}

# run_tests NAME [CTEST OPTION...]
run_tests() {
    ctest --test-dir "$root/build/$1" -j "$((2 * jobs))" --output-on-failure --no-tests=error "${@:2}"
}

require_tools
