// The input is the byte that names a type in the binary format, and then a state's text.
#include "states.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace partials;
    if (size >= 1)
        fuzz::check_text(StateKind{data[0]}, as_text({data + 1, size - 1}));
    return 0;
}
