// The plan claims to call a function that does not exist, and a change of the setting announces to
// this backend that the function has changed. ResetPlanCache() would not do: it has every prepared
// statement parsed again, which reads their literals in the new zone.
#include "pg/trees/plan_cache.hpp"

extern "C" {
#include "nodes/plannodes.h"
#include "utils/guc_tables.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

// Any hash but zero will do. A function that shares it only has its callers planned again.
constexpr uint32 hash_of_zone_settings = 0x7a6f6e65;
constexpr uint32 hash_of_own_settings = 0x70617274;
constexpr uint32 hash_of_enum_labels = 0x656e756d;

config_string *string_setting(const char *name) {
#if PG_VERSION_NUM >= 160000
    return reinterpret_cast<config_string *>(find_option(name, false, false, ERROR));
#else
    for (int i = 0; i < GetNumConfigOptions(); ++i)
        if (config_generic *setting = get_guc_variables()[i]; strcmp(setting->name, name) == 0)
            return reinterpret_cast<config_string *>(setting);
    elog(ERROR, "unrecognized configuration parameter \"%s\"", name);
#endif
}

template <const char *Name>
void watch() {
    static GucStringAssignHook previous = nullptr;
    if (previous != nullptr)
        return;
    config_string *setting = string_setting(Name);
    previous = setting->assign_hook;
    setting->assign_hook = [](const char *value, void *extra) {
        previous(value, extra);
        CallSyscacheCallbacks(PROCOID, hash_of_zone_settings);
    };
}

void depend_on(PlannerInfo *root, uint32 hash) {
    PlanInvalItem *item = makeNode(PlanInvalItem);
    item->cacheId = PROCOID;
    item->hashValue = hash;
    root->glob->invalItems = lappend(root->glob->invalItems, item);
}

constexpr char zone_setting[] = "TimeZone";
constexpr char abbreviations_setting[] = "timezone_abbreviations";

} // namespace

void record_plan_zone_dependency(PlannerInfo *root) {
    watch<zone_setting>();
    watch<abbreviations_setting>();
    depend_on(root, hash_of_zone_settings);
}

void record_plan_enum_dependency(PlannerInfo *root) {
    static bool is_watching = false;
    if (!is_watching)
        CacheRegisterSyscacheCallback(
            ENUMOID,
            [](Datum, int, uint32) { CallSyscacheCallbacks(PROCOID, hash_of_enum_labels); }, 0);
    is_watching = true;
    depend_on(root, hash_of_enum_labels);
}

void record_plan_settings_dependency(PlannerInfo *root) {
    depend_on(root, hash_of_own_settings);
}

void announce_settings_change() {
    CallSyscacheCallbacks(PROCOID, hash_of_own_settings);
}

} // namespace partials
