#include "plan/lookups.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

Oid function_for(Lookup::Kind kind, Oid mirror) {
    if (kind == Lookup::Kind::value)
        return find_function(extension_schema(), "partials_mirror_value",
                             {mirror, INT4OID, ANYOID});
    return find_function(extension_schema(),
                         kind == Lookup::Kind::has ? "partials_mirror_has"
                                                   : "partials_mirror_label",
                         {mirror, ANYOID});
}

Oid part_function(Oid mirror) {
    return find_function(extension_schema(), "partials_mirror_part", {mirror, INT4OID});
}

// Lookups are recognised far more often than mirror_type() can scan pg_depend.
bool is_mirror_type(Oid type) {
    static Oid known = InvalidOid;
    static Oid extension = InvalidOid; // which, once it has the type, keeps it
    if (extension != extension_oid() || !OidIsValid(known)) {
        known = mirror_type();
        extension = extension_oid();
    }
    return type == known;
}

// Null unless the call's first argument is a mirror. Nearly every other call fails the cheap tests.
Param *mirror_read_by(const Node *expression) {
    if (expression == nullptr || !IsA(expression, FuncExpr))
        return nullptr;
    const auto *call = reinterpret_cast<const FuncExpr *>(expression);
    if (list_length(call->args) < 2 || !IsA(linitial(call->args), Param))
        return nullptr;
    auto *first = nth<Param>(call->args, 0);
    return first->paramkind == PARAM_EXEC && first->paramtype >= FirstNormalObjectId &&
                   is_mirror_type(first->paramtype)
               ? first
               : nullptr;
}

Expr *call_of(Oid function, Oid type, Oid collation, List *arguments) {
    return as_expr(
        makeFuncExpr(function, type, arguments, collation, InvalidOid, COERCE_EXPLICIT_CALL));
}

Expr *call_like(const Expr *model, Oid function, List *arguments) {
    Expr *call = call_of(function, type_of(model), exprCollation(as_node(model)), arguments);
    const int32 modifier = exprTypmod(as_node(model));
    return modifier < 0
               ? call
               : as_expr(makeRelabelType(call, type_of(model), modifier,
                                         exprCollation(as_node(model)), COERCE_IMPLICIT_CAST));
}

} // namespace

std::optional<Lookup> as_lookup(const Node *expression) {
    Param *mirror = mirror_read_by(expression);
    if (mirror == nullptr)
        return std::nullopt;
    const auto *call = reinterpret_cast<const FuncExpr *>(expression);
    for (const Lookup::Kind kind : {Lookup::Kind::has, Lookup::Kind::label})
        if (call->funcid == function_for(kind, mirror->paramtype))
            return Lookup{kind, mirror, list_copy_tail(call->args, 1)};
    if (call->funcid != function_for(Lookup::Kind::value, mirror->paramtype) ||
        !IsA(lsecond(call->args), Const))
        return std::nullopt;
    return Lookup{Lookup::Kind::value, mirror, list_copy_tail(call->args, 2),
                  DatumGetInt32(nth<Const>(call->args, 1)->constvalue)};
}

Expr *lookup_call(const Lookup &lookup, const Expr *model) {
    const Oid function = function_for(lookup.kind, lookup.mirror->paramtype);
    List *arguments = list_make1(lookup.mirror);
    if (lookup.kind == Lookup::Kind::value)
        return call_like(
            model, function,
            list_concat(lappend(arguments, integer_constant(lookup.number)), lookup.key));
    return call_of(function, lookup.kind == Lookup::Kind::has ? BOOLOID : INT4OID, InvalidOid,
                   list_concat(arguments, lookup.key));
}

Expr *part_call(Param *mirror, int number, const Expr *model) {
    return call_of(part_function(mirror->paramtype), type_of(model), exprCollation(as_node(model)),
                   list_make2(mirror, integer_constant(number)));
}

bool is_part_call(const Node *expression) {
    const Param *mirror = mirror_read_by(expression);
    return mirror != nullptr && reinterpret_cast<const FuncExpr *>(expression)->funcid ==
                                    part_function(mirror->paramtype);
}

Oid mirror_type() {
    const Oid input = OidIsValid(extension_oid())
                          ? newer_extension_function("partials_mirror_in", {CSTRINGOID})
                          : InvalidOid;
    return OidIsValid(input) ? get_func_rettype(input) : InvalidOid;
}

List *lookup_functions() {
    const Oid mirror = mirror_type();
    return list_make4_oid(function_for(Lookup::Kind::has, mirror),
                          function_for(Lookup::Kind::label, mirror),
                          function_for(Lookup::Kind::value, mirror), part_function(mirror));
}

} // namespace partials
