// The input is one binary state of any type, or two in a row.
#include "states.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    partials::fuzz::check_binary({data, size});
    return 0;
}
