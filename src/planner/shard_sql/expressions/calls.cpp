// Functions, operators and aggregates: whether a shard may run them, and under which collation.
#include <utility>

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/shard_sql/expressions/writer.hpp"
#include "planner/shard_sql/ordering.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planmain.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace partials {

struct RemoteWriter::Callee {
    const char *kind; // with `name`, for refusals
    const char *name;
    const char *sql;
    CollationUse use = CollationUse::none;
    bool from_extension = false;
    bool takes_labels = false; // gives the same answer for an enum's labels as for the enum
};

namespace {

bool is_cast(const FuncExpr *call) {
    if (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST)
        return true;
    // As in date(created_at).
    if (list_length(call->args) != 1)
        return false;
    HeapTuple tuple =
        SearchSysCache2(CASTSOURCETARGET, ObjectIdGetDatum(base_type_of(nth<Expr>(call->args, 0))),
                        ObjectIdGetDatum(call->funcresulttype));
    if (!HeapTupleIsValid(tuple))
        return false;
    const Oid function = reinterpret_cast<Form_pg_cast>(GETSTRUCT(tuple))->castfunc;
    ReleaseSysCache(tuple);
    return function == call->funcid;
}

const char *operator_schema(Oid operator_id) {
    HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(operator_id));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for operator %u", operator_id);
    const Oid schema = reinterpret_cast<Form_pg_operator>(GETSTRUCT(tuple))->oprnamespace;
    ReleaseSysCache(tuple);
    return quote_identifier(get_namespace_name(schema));
}

const char *as_people_write_it(const char *operator_name) {
    const char *positive = operator_name + (operator_name[0] == '!' ? 1 : 0);
    if (strcmp(positive, "~~") == 0)
        return "LIKE";
    return strcmp(positive, "~~*") == 0 ? "ILIKE" : operator_name;
}

bool has_locale_free_pattern(const List *arguments) {
    const char *pattern = constant_text(nth<Expr>(arguments, 1));
    return pattern != nullptr && is_locale_free_pattern(pattern);
}

const char *describe_collation(Oid collation) {
    if (!OidIsValid(collation))
        return "a collation that cannot be determined";
    if (collation == DEFAULT_COLLATION_OID)
        return "the database's default collation";
    return psprintf("collation \"%s\"", get_collation_name(collation));
}

// An index serves only its own collation, so a test that is told to use "C" is also made plainly.
// Values with equal bytes are equal under every collation, so the plain test removes no row.
bool is_indexable_under_any_collation(const char *name, Oid collation, const List *arguments) {
    return OidIsValid(collation) &&
           (strcmp(name, "=") == 0 || strcmp(name, "~~") == 0 || strcmp(name, "@>") == 0 ||
            strcmp(name, "&&") == 0) &&
           type_is_collatable(base_type_of(nth<Expr>(arguments, 1)));
}

} // namespace

void RemoteWriter::check_function(const Callee &callee, Oid function) {
    record_plan_function_dependency(scope_.root, function);
    const char volatility = func_volatile(function);
    if (volatility == PROVOLATILE_VOLATILE)
        refuse("%s %s is volatile%s", callee.kind, callee.name,
               is_built_in(function) ? "" : "; declare it STABLE if it is");
    else if (get_func_retset(function))
        refuse("%s %s returns a set", callee.kind, callee.name);
    else if (volatility == PROVOLATILE_STABLE)
        refuse("%s %s may depend on the session", callee.kind, callee.name);
    else if (callee.from_extension &&
             !belongs_to_listed_extension(scope_.server, ProcedureRelationId, function) &&
             !is_built_in(function))
        refuse("%s %s %s", callee.kind, callee.name,
               why_not_on_shard(scope_.server, ProcedureRelationId, function));
    else if (!callee.from_extension && !as_stock_ && !is_in_every_version(function))
        refuse("%s %s is not the same in every version of PostgreSQL that a shard may run",
               callee.kind, callee.name);
}

RemoteWriter::Callee RemoteWriter::function_callee(Oid function) {
    const char *name = get_func_name(function);
    Callee callee{get_func_prokind(function) == PROKIND_AGGREGATE ? "aggregate" : "function",
                  psprintf("%s()", name), quote_identifier(name)};
    callee.from_extension = !is_built_in(function);
    if (callee.from_extension)
        callee.sql =
            quote_qualified_identifier(get_namespace_name(get_func_namespace(function)), name);
    check_function(callee, function);
    return callee;
}

RemoteWriter::Callee RemoteWriter::operator_callee(Oid operator_id, const List *arguments) {
    const char *name = get_opname(operator_id);
    const Oid function = get_opcode(operator_id);
    Callee callee{"operator", as_people_write_it(name), name, operator_collation_use(name)};
    callee.from_extension = !is_built_in(operator_id);
    callee.takes_labels = function == F_ENUM_EQ || function == F_ENUM_NE;
    if (function == F_TEXTREGEXEQ || function == F_TEXTREGEXNE)
        callee.use = has_locale_free_pattern(arguments) ? CollationUse::equality : callee.use;
    if (callee.from_extension) {
        callee.sql = psprintf("OPERATOR(%s.%s)", operator_schema(operator_id), name);
        if (!belongs_to_listed_extension(scope_.server, OperatorRelationId, operator_id))
            refuse("operator %s %s", name,
                   why_not_on_shard(scope_.server, OperatorRelationId, operator_id));
    }
    check_function(callee, function);
    return callee;
}

void RemoteWriter::check_arguments(const Callee &callee, const List *expressions) {
    if (as_stock_)
        return;
    for (const Expr *expression : each<Expr>(expressions)) {
        const Oid type = base_type_of(expression);
        if (form_of(expression) == TypeForm::label && !callee.takes_labels)
            refuse("%s %s depends on how enum %s is defined, which may differ on a shard",
                   callee.kind, callee.name, format_type_be(type));
        if ((type == JSONBOID || type == JSONBARRAYOID) && callee.use == CollationUse::order)
            refuse("the order of jsonb values depends on each database's default collation");
    }
}

// One COLLATE clause decides for the whole call; it goes on the last argument that takes one, which
// tends to be a constant, so that columns stay plain.
SqlList RemoteWriter::collated(const Callee &callee, const List *expressions, SqlList texts,
                               Oid collation) {
    if (as_stock_)
        return texts;
    int last_collatable = -1;
    bool has_string = false;
    bool has_extension_string = false;
    for (int i = 0; i < list_length(expressions); ++i) {
        const TypeForm form = form_of(nth<Expr>(expressions, i));
        const bool collatable = type_is_collatable(base_type_of(nth<Expr>(expressions, i)));
        if (collatable || form == TypeForm::label)
            last_collatable = i;
        has_string = has_string || collatable;
        has_extension_string = has_extension_string || (collatable && form == TypeForm::extension);
    }

    // Listing an extension vouches that its functions treat ordinary text alike on the shard.
    CollationUse use = callee.use;
    if (callee.from_extension)
        use = collation == DEFAULT_COLLATION_OID && !has_extension_string ? CollationUse::equality
                                                                          : CollationUse::letters;
    if (last_collatable < 0 || use == CollationUse::none)
        return texts;
    if (has_string && !acts_like_c(collation, use))
        refuse("%s %s depends on %s, which may differ on a shard; write COLLATE \"C\" if its "
               "rules will do",
               callee.kind, callee.name, describe_collation(collation));

    const bool takes_default =
        callee.from_extension && has_string && !acts_like_c(collation, CollationUse::letters);
    SqlList marked;
    for (int i = 0; i < texts.size(); ++i) {
        if (takes_default && type_is_collatable(base_type_of(nth<Expr>(expressions, i))))
            marked.append(sql("(%s COLLATE \"default\")", texts[i]));
        else if (!takes_default && i == last_collatable)
            marked.append(sql("(%s COLLATE \"C\")", texts[i]));
        else
            marked.append(texts[i]);
    }
    return marked;
}

SqlList RemoteWriter::arguments(const Callee &callee, const List *expressions, Oid collation) {
    check_arguments(callee, expressions);
    return collated(callee, expressions, write_each(expressions), collation);
}

// Checks the result's type, and keeps an extension's "default" from meeting "C" further up.
Sql RemoteWriter::result(const Callee &callee, Sql text, Oid type) {
    type_name(type);
    return callee.from_extension && !as_stock_ && type_is_collatable(type)
               ? sql("(%s COLLATE \"C\")", text)
               : text;
}

Sql RemoteWriter::invoke(const Callee &callee, const List *expressions, Oid collation,
                         bool variadic) {
    const SqlList texts = arguments(callee, expressions, collation);
    SqlList list;
    for (int i = 0; i < texts.size(); ++i)
        list.append(variadic && i + 1 == texts.size() ? sql("VARIADIC %s", texts[i]) : texts[i]);
    return sql("%s(%s)", callee.sql, list.joined(", "));
}

Sql RemoteWriter::function(const FuncExpr *call) {
    if (const std::optional<Sql> text = zoned_call(call->funcid, call->args))
        return *text;
    if (const std::optional<Sql> text = versioned_call(call->funcid, call->args))
        return *text;
    if (const std::optional<Sql> text = json_cast(call))
        return *text;
    if (const std::optional<Sql> text = money_cast(call))
        return *text;
    if (call->funcid == F_CONCAT || call->funcid == F_CONCAT_WS)
        return concatenation(call);
    if (is_built_in(call->funcid) && is_cast(call))
        return cast_function(call);

    Callee callee = function_callee(call->funcid);
    if (!callee.from_extension && !as_stock_ &&
        !find_portable_function(get_func_name(call->funcid), &callee.use))
        return refuse("function %s is not known to give the same result on a shard", callee.name);
    if (call->funcid == F_SUBSTRING_TEXT_INT4 || call->funcid == F_SUBSTRING_TEXT_INT4_INT4)
        callee.use = CollationUse::none;
    if ((call->funcid == F_SUBSTRING_TEXT_TEXT ||
         call->funcid == F_REGEXP_REPLACE_TEXT_TEXT_TEXT) &&
        has_locale_free_pattern(call->args))
        callee.use = CollationUse::equality;
    return result(callee, invoke(callee, call->args, call->inputcollid, call->funcvariadic),
                  call->funcresulttype);
}

Sql RemoteWriter::cast_function(const FuncExpr *call) {
    Expr *operand = nth<Expr>(call->args, 0);
    const Callee callee{"the cast",
                        psprintf("from %s to %s", format_type_be(base_type_of(operand)),
                                 format_type_be(call->funcresulttype)),
                        quote_identifier(get_func_name(call->funcid))};
    check_function(callee, call->funcid);
    // An implicit cast to varchar(n) rejects what the explicit one would cut short.
    if (list_length(call->args) == 3 && call->funcformat != COERCE_EXPLICIT_CAST)
        return invoke(callee, call->args, InvalidOid, false);
    return cast(write(operand), call->funcresulttype, exprTypmod(as_node(call)));
}

// concat() is stable only for the sake of types whose text depends on settings.
Sql RemoteWriter::concatenation(const FuncExpr *call) {
    const char *name = get_func_name(call->funcid);
    for (const Expr *argument : each<Expr>(call->args)) {
        const Oid type = base_type_of(argument);
        if (!has_fixed_output(type) && type != UNKNOWNOID && !type_is_enum(type))
            return refuse("function %s() of %s may depend on the session", name,
                          format_type_be(type));
    }
    return sql("%s(%s)", name, comma_list(call->args));
}

Sql RemoteWriter::operation(const OpExpr *call, bool is_condition) {
    if (const std::optional<Sql> text = zoned_call(get_opcode(call->opno), call->args))
        return *text;
    if (const std::optional<Sql> text = versioned_call(get_opcode(call->opno), call->args))
        return *text;
    if (const std::optional<Sql> text = zoned_comparison(call, is_condition))
        return *text;
    if (const std::optional<Sql> text = enum_comparison(call))
        return *text;
    const Callee callee = operator_callee(call->opno, call->args);
    check_arguments(callee, call->args);
    return applied(callee, call, write_each(call->args), is_condition);
}

Sql RemoteWriter::applied(const Callee &callee, const OpExpr *call, SqlList operands,
                          bool is_condition) {
    const SqlList texts = collated(callee, call->args, operands, call->inputcollid);
    if (texts.size() == 1)
        return result(callee, sql("(%s %s)", callee.sql, texts[0]), call->opresulttype);
    if (is_condition && refusal_ == nullptr &&
        is_indexable_under_any_collation(callee.sql, call->inputcollid, call->args) &&
        (is_row_independent(nth<Expr>(call->args, 0)) ||
         is_row_independent(nth<Expr>(call->args, 1))))
        return sql("(%s %s %s AND %s %s %s)", operands[0], callee.sql, operands[1], texts[0],
                   callee.sql, texts[1]);
    return result(callee, sql("(%s %s %s)", texts[0], callee.sql, texts[1]), call->opresulttype);
}

// The `y` of `CASE x WHEN y`, with the collation of the test.
Sql RemoteWriter::compared_value(const OpExpr *test) {
    return arguments(operator_callee(test->opno, test->args), test->args, test->inputcollid)[1];
}

Sql RemoteWriter::array_operation(const ScalarArrayOpExpr *call, bool is_condition) {
    if (const std::optional<Sql> text = among_amounts(call))
        return *text;
    const Callee callee = operator_callee(call->opno, call->args);
    check_arguments(callee, call->args);
    const SqlList operands = write_each(call->args);
    const auto test = [&](SqlList texts) {
        // ANY would take a parenthesized subquery for its own, but for the cast.
        const Sql array = texts[1].is_subquery()
                              ? cast(texts[1], base_type_of(nth<Expr>(call->args, 1)))
                              : texts[1];
        return sql("%s %s %s (%s)", texts[0], callee.sql, call->useOr ? "ANY" : "ALL", array);
    };
    const Sql exact = test(collated(callee, call->args, operands, call->inputcollid));
    if (is_condition && refusal_ == nullptr &&
        is_indexable_under_any_collation(callee.sql, call->inputcollid, call->args) &&
        is_row_independent(nth<Expr>(call->args, 1)))
        return sql("(%s AND %s)", test(operands), exact);
    return sql("(%s)", exact);
}

// NULLIF and IS DISTINCT FROM, which find their operator by the name "=" alone.
Sql RemoteWriter::equality_form(const OpExpr *call) {
    const Callee callee = operator_callee(call->opno, call->args);
    const bool is_nullif = IsA(call, NullIfExpr);
    if (callee.from_extension)
        return refuse("%s cannot name an extension's operator on a shard; write it with =",
                      is_nullif ? "NULLIF" : "IS DISTINCT FROM");
    const SqlList texts = arguments(callee, call->args, call->inputcollid);
    return sql(is_nullif ? "NULLIF(%s, %s)" : "(%s IS DISTINCT FROM %s)", texts[0], texts[1]);
}

Sql RemoteWriter::extreme(const MinMaxExpr *call) {
    const char *name = call->op == IS_GREATEST ? "GREATEST" : "LEAST";
    if (const std::optional<Sql> text = enum_extreme(call, name))
        return *text;
    return invoke({"function", name, name, CollationUse::order}, call->args, call->inputcollid,
                  false);
}

Sql RemoteWriter::ordered_set(const Callee &callee, const Aggref *call) {
    Expr *value = nth<TargetEntry>(call->args, 0)->expr;
    const char *direction = direction_of(nth<SortGroupClause>(call->aggorder, 0), value);
    if (direction == nullptr || order_on_shard(scope_, value) != ShardOrder::same ||
        (call->aggdirectargs != NIL && !is_row_independent(nth<Expr>(call->aggdirectargs, 0))))
        return refuse("%s %s cannot be finished on a shard", callee.kind, callee.name);
    const Sql fraction = comma_list(call->aggdirectargs);
    return sql("%s(%s) WITHIN GROUP (ORDER BY %s%s)", callee.sql, fraction, write(value),
               direction);
}

// Whatever surrounds an aggregate, its arguments are computed for the rows that its FILTER passes.
Sql RemoteWriter::aggregate(const Aggref *call) {
    const bool was_conditional = std::exchange(is_conditional_, false);
    is_over_aggregates_ = false;
    const Sql text = aggregate_call(call);
    is_over_aggregates_ = true;
    is_conditional_ = was_conditional;
    return text;
}

Sql RemoteWriter::aggregate_call(const Aggref *call) {
    List *expressions = NIL;
    Oid collation = call->inputcollid;
    for (const TargetEntry *argument : each<TargetEntry>(call->args)) {
        if (argument->resjunk)
            continue;
        expressions = lappend(expressions, argument->expr);
        if (!OidIsValid(collation))
            collation = exprCollation(as_node(argument->expr));
    }

    const Sql filter =
        call->aggfilter != nullptr ? sql(" FILTER (WHERE %s)", write(call->aggfilter)) : "";
    // Without rows, an argument such as x * (100 / $1) is never evaluated.
    is_conditional_ = call->aggfilter != nullptr ||
                      any_node(as_node(call->args), [](Node *node) { return IsA(node, Param); });
    if (const std::optional<Sql> picked = pick(call))
        return sql("%s%s", *picked, filter);
    Callee callee = function_callee(call->aggfnoid);
    // Of the other built-ins that split, only min and max take text.
    callee.use = CollationUse::order;
    if (call->aggkind == AGGKIND_ORDERED_SET)
        return sql("%s%s", ordered_set(callee, call), filter);
    if (expressions == NIL)
        return sql("%s(*)%s", callee.sql, filter);
    if (const std::optional<Sql> ages = over_ages(call, filter))
        return *ages;
    if (call->aggfnoid == F_COUNT_ANY && call->aggdistinct != NIL)
        return sql("count(DISTINCT %s)%s", group_key(nth<Expr>(expressions, 0)), filter);
    if (call->aggfnoid == F_COUNT_ANY)
        return sql("count(%s)%s", nullable(nth<Expr>(expressions, 0)), filter);
    return sql("%s%s", invoke(callee, expressions, collation, call->aggvariadic), filter);
}

} // namespace partials
