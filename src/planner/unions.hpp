// Lets aggregates reach shards through a UNION ALL whose arms differ in type.
#pragma once

namespace partials {

void register_union_hook();

} // namespace partials
