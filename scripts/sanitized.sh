# shellcheck shell=bash
# Sourced by sanitize and fuzz, which share one instrumented build of the core.
build=build/sanitized

build_sanitized() {
    CXX=clang++ cmake --log-level=WARNING -S . -B "$build" -DPARTIALS_SANITIZE=ON
    cmake --build "$build" -j "${PARTIALS_JOBS:-$(nproc)}" --target "$@"
}

# Takes a directory for the inputs, and then libFuzzer's options.
run_fuzzers() {
    local corpus=$1 form
    "$PYTHON" test/fuzz/seeds.py "$corpus"
    for form in binary text; do
        echo "== fuzzing the $form decoders"
        "$build/${form}_fuzzer" "${@:2}" -max_len=512 -timeout=20 -malloc_limit_mb=64 \
            -artifact_prefix="$build/" -verbosity=0 -print_funcs=0 -print_final_stats=1 \
            "$corpus/$form" 2>&1 | sed '/^#* Recommended dictionary/,/^#* End of/d'
    done
}
