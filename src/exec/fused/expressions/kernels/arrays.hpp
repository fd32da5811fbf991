// What the kernels of constant arrays share.
#pragma once

#include <span>

#include "pg/server.hpp"

extern "C" {
#include "utils/array.h"
}

namespace partials::fused {

// Of an array that has no null.
std::span<const Datum> elements_of(ArrayType *array);

} // namespace partials::fused
