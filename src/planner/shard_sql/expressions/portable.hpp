// The allow-lists: which types, functions and operators every shard has, and with our meaning.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "foreign/foreign.h"
}

namespace partials {

// What a call takes from the collation of its arguments.
enum class CollationUse {
    none,
    equality, // the same under every deterministic collation
    order,
    letters, // case and character classes
};

// How values of a type are spelled on a shard.
enum class TypeForm {
    built_in,
    extension, // of an extension that the server lists
    label,     // any other enum, or an array of one: as text, good for equality alone
    unknown,
};

// These take types that are not domains.
TypeForm type_form(const ForeignServer *server, Oid type);
const char *shard_type_name(TypeForm form, Oid type, int32 modifier);

// True if the type's text is read, or is written, alike under all settings.
bool has_fixed_input(Oid type);
bool has_fixed_output(Oid type);

bool is_built_in(Oid object);
bool belongs_to_listed_extension(const ForeignServer *server, Oid catalog, Oid object);

// For an object that does not, and is not built in: the reason, to follow the object's name.
const char *why_not_on_shard(const ForeignServer *server, Oid catalog, Oid object);

// True for a built-in that every supported version has and computes alike.
bool is_in_every_version(Oid function);

// False for a built-in function that is not on the list.
bool find_portable_function(const char *name, CollationUse *use);
CollationUse operator_collation_use(const char *name);

// True if the shard gives the same answer when told to use the collation "C".
bool acts_like_c(Oid collation, CollationUse use);

// True if a regular expression has no class or option whose meaning depends on the locale.
bool is_locale_free_pattern(const char *pattern);

} // namespace partials
