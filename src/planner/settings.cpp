#include <array>

#include "planner/settings.hpp"

#include "pg/trees/plan_cache.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace partials {
namespace {

int pushdown = static_cast<int>(Pushdown::on);
bool fused_scan = true;
bool summary_index = true;

constexpr config_enum_entry spelling(const char *name, Pushdown value, bool hidden = false) {
    return {name, static_cast<int>(value), hidden};
}

constexpr std::array spellings{
    spelling("off", Pushdown::off),
    spelling("on", Pushdown::on),
    spelling("always", Pushdown::always),
    spelling("require", Pushdown::require),
    spelling("false", Pushdown::off, true),
    spelling("true", Pushdown::on, true),
    spelling("no", Pushdown::off, true),
    spelling("yes", Pushdown::on, true),
    spelling("0", Pushdown::off, true),
    spelling("1", Pushdown::on, true),
    config_enum_entry{},
};

} // namespace

Pushdown pushdown_setting() {
    return static_cast<Pushdown>(pushdown);
}

bool pushes_regardless() {
    return pushdown_setting() == Pushdown::always || pushdown_setting() == Pushdown::require;
}

bool fused_scan_enabled() {
    return fused_scan && knows_server_internals;
}

bool summary_index_enabled() {
    return summary_index;
}

void register_planner_settings() {
    DefineCustomBoolVariable("partials.summary_index",
                             "Lets a fused scan take totals from a summary index.",
                             "The index is kept up either way.", &summary_index, true, PGC_USERSET,
                             GUC_EXPLAIN, nullptr, replan_on_change<bool, summary_index>, nullptr);
    DefineCustomBoolVariable("partials.fused_scan",
                             "Lets the planner scan, filter and aggregate a table in one step.",
                             nullptr, &fused_scan, true, PGC_USERSET, GUC_EXPLAIN, nullptr,
                             replan_on_change<bool, fused_scan>, nullptr);
    DefineCustomEnumVariable("partials.pushdown",
                             "Asks foreign shards for partial totals instead of rows.",
                             "\"always\" ignores estimates. So does \"require\", with which an "
                             "aggregate that would pull rows is an error.",
                             &pushdown, pushdown, spellings.data(), PGC_USERSET, GUC_EXPLAIN,
                             nullptr, replan_on_change<int, pushdown>, nullptr);
}

} // namespace partials
