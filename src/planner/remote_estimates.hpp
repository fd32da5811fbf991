// With use_remote_estimate, postgres_fdw asks a shard while planning. Its errors then name the
// server, as those of a running scan do.
#pragma once

namespace partials {

void register_remote_estimates();

} // namespace partials
