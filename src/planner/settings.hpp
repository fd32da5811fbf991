// The planner's setting, partials.pushdown.
#pragma once

namespace partials {

enum class Pushdown { off, on, require };

Pushdown pushdown_setting();

void register_pushdown_setting();

} // namespace partials
