#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "planner/shard_sql/expressions/portable.hpp"

#include "pg/catalog/locale.hpp"
#include "pg/catalog/remote_names.hpp"
#include "pg/list.hpp"
#include "planner/shard_sql/expressions/expression.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"
}

namespace partials {
namespace {

// Built-in functions keep their OIDs, and each release numbers its new ones above the last's.
constexpr Oid last_function_of_version_14 = 6204;

template <typename T>
bool among(T value, std::initializer_list<T> values) {
    return std::ranges::find(values, value) != values.end();
}

bool among_names(std::string_view name, std::initializer_list<std::string_view> names) {
    return among(name, names);
}

// Left out are types that name catalog objects; jsonpath and xml, which vary with the server's
// locale and build; and "char", whose text changed in version 15.
bool is_portable_scalar(Oid type) {
    return has_fixed_input(type) ||
           among<Oid>(type, {BYTEAOID,    CASHOID,      BITOID,       VARBITOID,      DATEOID,
                             TIMEOID,     TIMETZOID,    TIMESTAMPOID, TIMESTAMPTZOID, INTERVALOID,
                             PG_LSNOID,   TIDOID,       POINTOID,     BOXOID,         CIRCLEOID,
                             POLYGONOID,  TSVECTOROID,  TSQUERYOID,   INT4RANGEOID,   INT8RANGEOID,
                             NUMRANGEOID, DATERANGEOID, TSRANGEOID,   TSTZRANGEOID});
}

} // namespace

bool is_built_in(Oid object) {
    return object < FirstGenbkiObjectId;
}

bool server_lists_extension(const ForeignServer *server, Oid extension) {
    return list_member_oid(listed_extensions(server), extension);
}

bool belongs_to_listed_extension(const ForeignServer *server, Oid catalog, Oid object) {
    return server_lists_extension(server, getExtensionOfObject(catalog, object));
}

const char *why_not_on_shard(const ForeignServer *server, Oid catalog, Oid object) {
    const Oid extension = getExtensionOfObject(catalog, object);
    if (!OidIsValid(extension))
        return "is not built in, so a shard may lack it; make it part of an extension that is in "
               "the server's \"extensions\" option";
    return psprintf("is part of extension \"%s\", which server \"%s\" does not list; install "
                    "that on the shard, and add it to the server's \"extensions\" option",
                    get_extension_name(extension), server->servername);
}

TypeForm type_form(const ForeignServer *server, Oid type) {
    if (is_portable_scalar(type))
        return TypeForm::built_in;
    const Oid element = get_element_type(type);
    const Oid scalar = OidIsValid(element) ? element : type;
    if (is_portable_scalar(scalar) || (is_built_in(scalar) && type_is_multirange(scalar)))
        return TypeForm::built_in;
    if (belongs_to_listed_extension(server, TypeRelationId, scalar))
        return TypeForm::extension;
    return type_is_enum(scalar) ? TypeForm::label : TypeForm::unknown;
}

const char *shard_type_name(TypeForm form, Oid type, int32 modifier) {
    if (form == TypeForm::label)
        return type_is_enum(type) ? "text" : "text[]";
    const int qualify = form == TypeForm::extension ? FORMAT_TYPE_FORCE_QUALIFY : 0;
    return format_type_extended(type, modifier, FORMAT_TYPE_TYPEMOD_GIVEN | qualify);
}

bool has_fixed_output(Oid type) {
    return among<Oid>(type, {BOOLOID, INT2OID, INT4OID, INT8OID, NUMERICOID, OIDOID, TEXTOID,
                             VARCHAROID, BPCHAROID, NAMEOID, UUIDOID, JSONOID, JSONBOID, INETOID,
                             CIDROID, MACADDROID, MACADDR8OID});
}

bool has_fixed_input(Oid type) {
    return has_fixed_output(type) || type == FLOAT4OID || type == FLOAT8OID;
}

bool is_in_every_version(Oid function) {
    // Version 16 changed how many digits a power of numerics has. Version 14 has the distance
    // between polygons only in name.
    return function <= last_function_of_version_14 &&
           !among<Oid>(function, {F_NUMERIC_POWER, F_POWER_NUMERIC_NUMERIC, F_POW_NUMERIC_NUMERIC,
                                  F_POLY_DISTANCE});
}

bool find_portable_function(const char *name, CollationUse *use) {
    // clang-format off
    if (among_names(name, {
            // Numbers
            "abs", "acos", "asin", "atan", "atan2", "cbrt", "ceil", "ceiling", "cos", "cosh", "cot",
            "degrees", "div", "exp", "floor", "gcd", "lcm", "ln", "log", "log10", "min_scale",
            "mod", "pow", "power", "radians", "round", "scale", "sign", "sin", "sinh", "sqrt",
            "tan", "tanh", "trim_scale", "trunc",
            // Dates and times, of which time_zone.cpp sees those that read a zone first
            "age", "date_bin", "date_part", "date_trunc", "extract", "isfinite", "justify_days",
            "justify_hours", "justify_interval", "make_date", "make_interval", "make_time",
            "make_timestamp", "overlaps", "timezone", "to_timestamp",
            // Text and bytes
            "ascii", "bit_count", "btrim", "char_length", "character_length", "chr", "decode",
            "encode", "get_bit", "get_byte", "left", "length", "like_escape", "lpad", "ltrim",
            "md5", "octet_length", "overlay", "repeat", "reverse", "right", "rpad", "rtrim",
            "sha224", "sha256", "sha384", "sha512", "substr", "to_hex", "translate",
            // JSON
            "json_array_length", "json_extract_path", "json_extract_path_text", "json_typeof",
            "jsonb_array_length", "jsonb_exists", "jsonb_exists_all", "jsonb_exists_any",
            "jsonb_extract_path", "jsonb_extract_path_text", "jsonb_strip_nulls", "jsonb_typeof",
            // Arrays and ranges
            "array_append", "array_cat", "array_length", "array_lower", "array_ndims",
            "array_prepend", "array_upper", "cardinality", "daterange", "int4range", "int8range",
            "isempty", "lower_inc", "lower_inf", "numrange", "tsrange", "tstzrange", "upper_inc",
            "upper_inf",
            // Networks and nulls
            "broadcast", "family", "host", "masklen", "netmask", "network", "set_masklen",
            "num_nonnulls", "num_nulls"}))
        *use = CollationUse::none;
    else if (among_names(name, {
            "array_position", "array_positions", "array_remove", "array_replace", "position",
            "replace", "split_part", "starts_with", "string_to_array", "strpos"}))
        *use = CollationUse::equality;
    else if (among_names(name, {"width_bucket"}))
        *use = CollationUse::order;
    else if (among_names(name, {
            "initcap", "lower", "regexp_match", "regexp_replace", "regexp_split_to_array",
            "substring", "upper"}))
        *use = CollationUse::letters;
    else
        return false;
    // clang-format on
    return true;
}

CollationUse operator_collation_use(const char *name) {
    if (among_names(name, {"||", "->", "->>", "#>", "#>>", "#-", "-", "?", "?|", "?&"}))
        return CollationUse::none;
    if (among_names(name, {"=", "<>", "~~", "!~~", "^@", "@>", "<@", "&&"}))
        return CollationUse::equality;
    if (among_names(name, {"<", "<=", ">", ">="}))
        return CollationUse::order;
    return CollationUse::letters;
}

bool acts_like_c(Oid collation, CollationUse use) {
    if (use == CollationUse::none)
        return true;
    if (!OidIsValid(collation))
        return false;
    if (use == CollationUse::equality)
        return get_collation_isdeterministic(collation);
    return use == CollationUse::order ? sorts_like_c(collation) : has_letters_of_c(collation);
}

bool is_locale_free_pattern(const char *pattern) {
    const std::string_view text = pattern;
    for (const std::string_view opening : {"[:", "[=", "[."})
        if (text.find(opening) != std::string_view::npos)
            return false;
    // An escaped letter may be a class, such as \w; escaped punctuation stands for itself.
    for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2))
        if (at + 1 == text.size() || strchr("\\.^$*+?()[]{}|/-", text[at + 1]) == nullptr)
            return false;
    return !text.starts_with("(?") && !text.starts_with("***");
}

} // namespace partials
