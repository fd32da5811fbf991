// Finds the twins (states/twins.hpp) in the catalog. That of NAME is partials_NAME.
#pragma once

#include <string_view>

#include "pg/server.hpp"

namespace partials {

// For the name of one of this extension's aggregates.
bool has_twin(std::string_view name);

// InvalidOid where the database is not yet updated.
Oid twin_of(Oid aggregate);

// InvalidOid for anything but a twin.
Oid original_of(Oid aggregate);

} // namespace partials
