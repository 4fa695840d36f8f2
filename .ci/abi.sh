# The binary interfaces of cupact.h and cupact_adapter.h, against the baselines in .ci/abi/.

# Name, header folder, and a binary in build/default that has the header's types.
abi_subjects=(
    "cupact src/include lib/libcupact.so"
    "cupact_adapter conformance/include lib/cupact/adapters/reference.so"
)

require_abigail() {
    have abidiff && return
    { apt-get update && apt-get install --yes abigail-tools; } &>/dev/null ||
        stop "libabigail is missing. Install it: apt install abigail-tools, or dnf install libabigail."
}

# abi_dump HEADERS BINARY
abi_dump() {
    abidw --headers-dir "$1" --drop-private-types --drop-undefined-syms --exported-interfaces-only \
        --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
        --no-parameter-names --short-locs --type-id-style hash "build/default/$2"
}

step_abi() {
    require_abigail
    local subject name headers binary
    for subject in "${abi_subjects[@]}"; do
        read -r name headers binary <<<"$subject"
        abi_dump "$headers" "$binary" >"build/$name.abi"
        abidiff --no-added-syms ".ci/abi/$name.abi" "build/$name.abi" ||
            stop "the ABI of $name.h changed. If that is meant: .ci/run renew_abi, and say so in CHANGELOG.md."
    done
}

step_renew_abi() {
    require_abigail
    build default default
    local subject name headers binary
    for subject in "${abi_subjects[@]}"; do
        read -r name headers binary <<<"$subject"
        abi_dump "$headers" "$binary" >".ci/abi/$name.abi"
    done
}
