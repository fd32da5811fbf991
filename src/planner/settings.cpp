#include <array>

#include "planner/settings.hpp"

#include "pg/server.hpp"

extern "C" {
#include "utils/guc.h"
#include "utils/plancache.h"
}

namespace partials {
namespace {

int pushdown = static_cast<int>(Pushdown::on);

constexpr config_enum_entry spelling(const char *name, Pushdown value, bool hidden = false) {
    return {name, static_cast<int>(value), hidden};
}

constexpr std::array spellings{
    spelling("off", Pushdown::off),         spelling("on", Pushdown::on),
    spelling("require", Pushdown::require), spelling("false", Pushdown::off, true),
    spelling("true", Pushdown::on, true),   spelling("no", Pushdown::off, true),
    spelling("yes", Pushdown::on, true),    spelling("0", Pushdown::off, true),
    spelling("1", Pushdown::on, true),      config_enum_entry{},
};

// Otherwise `require` would not guard a statement that was prepared earlier.
void replan_on_change(int value, void * /*extra*/) {
    if (value != pushdown)
        ResetPlanCache();
}

} // namespace

Pushdown pushdown_setting() {
    return static_cast<Pushdown>(pushdown);
}

void register_pushdown_setting() {
    DefineCustomEnumVariable(
        "partials.pushdown", "Asks foreign shards for partial totals instead of rows.",
        "With \"require\", an aggregate that would pull rows is an error.", &pushdown, pushdown,
        spellings.data(), PGC_USERSET, GUC_EXPLAIN, nullptr, replan_on_change, nullptr);
}

} // namespace partials
