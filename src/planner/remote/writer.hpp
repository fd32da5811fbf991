// The writer behind expression.hpp.
//
// A shard's session has search_path = pg_catalog, the zone UTC and collations of its own, and its
// server may be of any supported version. So the text leaves nothing to that session:
//   - Every leaf states its type, so that operators and functions resolve as they did here.
//   - What is the same for every row but not constant is computed here, as a parameter.
//   - A call that consults a collation is told to use "C", where that gives the same answer.
//   - A call that reads the session's zone is rewritten to take it as a parameter.
// Everything else must be on the lists in portable.cpp.
//
// Each piece of text is self-contained: a cast, COLLATE or an operator may follow it directly.
// After a refusal the writer carries on with empty text, and the entry point discards the whole.
#pragma once

#include "pg/list.hpp"
#include "planner/remote/expression.hpp"
#include "planner/remote/portable.hpp"

namespace partials {

class RemoteWriter {
public:
    // Whose collations, zone and version of each function the text is to mean.
    enum class Meaning { coordinators, shards };

    explicit RemoteWriter(RemoteScope &scope, Meaning meaning = Meaning::coordinators)
        : scope_(scope), as_stock_(meaning == Meaning::shards),
          earlier_parameters_(list_length(scope.parameters)) {}

    // expression.cpp
    const char *write(Expr *expression);
    const char *condition(Expr *expression);
    const char *group_key(Expr *key);
    // `text` if nothing was refused; otherwise null, with the scope's parameters as they were.
    const char *finish(const char *text);

private:
    // expression.cpp
    const char *refuse(const char *format, ...) pg_attribute_printf(2, 3);
    const char *structure(Expr *expression);
    const char *guarded(Expr *expression);
    const char *comma_list(const List *expressions);
    const char *boolean(const BoolExpr *node, bool is_condition);
    const char *case_of(const CaseExpr *node);
    const char *coalesce(const CoalesceExpr *node);
    const char *subscript(const SubscriptingRef *node);
    const char *nullable(Expr *expression);

    // values.cpp
    const char *type_name(Oid type, int32 modifier = -1);
    const char *cast(const char *text, Oid type, int32 modifier = -1);
    TypeForm form_of(const Expr *expression) const;
    const char *bare_column(const Var *column);
    const char *column(const Var *column);
    const char *constant(const Const *value);
    const char *relabel(const RelabelType *node);
    const char *text_cast(const CoerceViaIO *node);
    const char *array_cast(const ArrayCoerceExpr *node);

    // parameters.cpp
    const char *as_parameter(Expr *expression);
    const char *parameter(Expr *expression);

    // calls.cpp
    const char *function(const FuncExpr *call);
    const char *cast_function(const FuncExpr *call);
    const char *concatenation(const FuncExpr *call);
    const char *operation(const OpExpr *call, bool is_condition);
    const char *array_operation(const ScalarArrayOpExpr *call, bool is_condition);
    const char *equality_form(const OpExpr *call);
    const char *extreme(const MinMaxExpr *call);
    const char *aggregate(const Aggref *call);
    struct Callee;
    Callee function_callee(Oid function);
    Callee operator_callee(Oid operator_id, const List *arguments);
    void check_function(const Callee &callee, Oid function);
    List *arguments(const Callee &callee, const List *expressions, Oid collation);
    const char *invoke(const Callee &callee, const List *expressions, Oid collation, bool variadic);
    const char *result(const Callee &callee, const char *text, Oid type);

    // time_zone.cpp: null for a call that has nothing to do with zones.
    const char *zoned_call(Oid function, const List *arguments);
    const char *zoned_comparison(const OpExpr *call, bool is_condition);
    const char *session_zone();
    const char *in_session_zone(const char *text);
    const char *named_zone(Expr *zone);
    const char *field_of(const char *function, Expr *field, Expr *source);
    const char *shifted(Expr *instant, Expr *span, char sign);
    const char *formatted(Expr *value, Expr *format);

    RemoteScope &scope_;
    bool as_stock_;
    int earlier_parameters_;
    const char *refusal_ = nullptr;
    Expr *case_operand_ = nullptr; // what the innermost `CASE x WHEN` tests
    bool guarded_ = false;         // whether a row decides if the current node is evaluated
    List *preconditions_ = NIL;    // row-independent tests that must hold for it to be evaluated
};

// True if the expression has one value for all rows of one execution.
bool is_row_independent(Expr *expression);

// The text of a non-null constant of a string type; otherwise null.
const char *constant_text(const Expr *expression);

} // namespace partials
