# PyCUDA has no wheels. It is built against the model, so that it needs only cuda.h, and with no
# optimization, which saves most of the time.
install_pycuda() {
    local source=$root/build/pycuda-source
    require_python_headers
    say "Building PyCUDA in build/pycuda ..."
    rm -rf "$source"
    "$venv/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps --dest "$source" \
        -r "$root/.ci/bindings/pycuda-requirements.txt" >&2 ||
        stop "pip could not download PyCUDA. It needs to reach PyPI."
    tar -xf "$source"/*.tar.gz -C "$source" --strip-components 1
    cat >"$source/siteconf.py" <<END
CUDA_INC_DIR = ["$(sed -n 's/^CUPACT_CUDA_INCLUDE_DIR:PATH=//p' "$root/build/default/CMakeCache.txt")"]
CUDADRV_LIB_DIR = ["$root/build/default/lib/cupact/model"]
CUDART_LIB_DIR = CURAND_LIB_DIR = []
CUDA_ENABLE_CURAND = False
CXXFLAGS = ["-O0", "-g0"]
END
    pip_install --upgrade --target "$root/build/pycuda" "$source"
}
