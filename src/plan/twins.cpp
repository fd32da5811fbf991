#include "plan/twins.hpp"

#include "pg/catalog/extension.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

constexpr std::string_view prefix = "partials_";

Oid with_same_arguments(Oid aggregate, const char *name) {
    Oid *types = nullptr;
    int count = 0;
    get_func_signature(aggregate, &types, &count);
    return count == 1 ? newer_extension_function(name, {types[0]})
                      : newer_extension_function(name, {types[0], types[1]});
}

} // namespace

bool has_twin(std::string_view name) {
    return name == "summarize" || name == "summarize_pair" || name == "tally" || name == "combine";
}

Oid twin_of(Oid aggregate) {
    return with_same_arguments(aggregate, psprintf("partials_%s", get_func_name(aggregate)));
}

Oid original_of(Oid aggregate) {
    const char *name = aggregate >= FirstNormalObjectId ? get_func_name(aggregate) : nullptr;
    if (name == nullptr || !std::string_view(name).starts_with(prefix) ||
        !has_twin(name + prefix.size()) || !OidIsValid(extension_oid()) ||
        getExtensionOfObject(ProcedureRelationId, aggregate) != extension_oid())
        return InvalidOid;
    return with_same_arguments(aggregate, name + prefix.size());
}

} // namespace partials
