// What the server's buffer pool holds.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "storage/block.h"
#include "utils/relcache.h"
}

namespace partials {

// Unlike PrefetchBuffer, it starts no read. The relation is not temporary.
bool is_in_buffer_pool(Relation relation, BlockNumber block);

} // namespace partials
