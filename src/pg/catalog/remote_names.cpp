#include "pg/catalog/remote_names.hpp"

#include "pg/catalog/foreign.hpp"
#include "pg/list.hpp"

extern "C" {
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"
}

namespace partials {

const char *RemoteName::quoted() const {
    return quote_qualified_identifier(schema, table);
}

RemoteName remote_name_of(Oid foreign_table) {
    const List *options = GetForeignTable(foreign_table)->options;
    const char *schema = option_text(options, "schema_name");
    const char *table = option_text(options, "table_name");
    return {schema != nullptr ? schema : get_namespace_name(get_rel_namespace(foreign_table)),
            table != nullptr ? table : get_rel_name(foreign_table)};
}

const char *remote_column_name(Oid foreign_table, AttrNumber column) {
    const char *name = option_text(GetForeignColumnOptions(foreign_table, column), "column_name");
    return name != nullptr ? name : get_attname(foreign_table, column, false);
}

List *listed_extensions(const ForeignServer *server) {
    const char *option = option_text(server->options, "extensions");
    List *names = NIL;
    if (option == nullptr || !SplitIdentifierString(pstrdup(option), ',', &names))
        return NIL;
    List *extensions = NIL;
    for (const char *name : each<char>(names))
        if (const Oid extension = get_extension_oid(name, true); OidIsValid(extension))
            extensions = lappend_oid(extensions, extension);
    return extensions;
}

} // namespace partials
