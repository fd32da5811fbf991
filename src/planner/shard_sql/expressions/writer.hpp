// The writer behind expression.hpp.
//
// A shard's session has search_path = pg_catalog, the zone UTC and collations of its own, and its
// server may be of any supported version. So the text leaves nothing to that session:
//   - Every leaf states its type, so that operators and functions resolve as they did here.
//   - What is the same for every row but not constant is computed here, as a parameter.
//   - A call that consults a collation is told to use "C", where that gives the same answer.
//   - A call that reads the session's zone is rewritten to take it as a parameter.
//   - Money has the session's decimals, and an enum the order that it has here.
//   - A cached plan outlives names and settings, so the text takes them as parameters, or the plan
//     is made to depend on them.
//   - A call on which versions differ is rewritten to do what this one does.
// Everything else must be on the lists in portable.cpp.
//
// Each text is self-contained: a cast, COLLATE or an operator may follow it directly.
// After a refusal the writer carries on with empty text, and the entry point discards the whole.
//
// The text grows linearly with the expression. So write each operand once, and name it again only
// through `reusing`. The one exception is a condition's plain form for indexes, which never nests.
#pragma once

#include <optional>

#include "pg/list.hpp"
#include "planner/shard_sql/expressions/expression.hpp"
#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/sql.hpp"

namespace partials {

class RemoteWriter {
public:
    // Whose collations, zone and version of each function the text is to mean.
    enum class Meaning { coordinators, shards };

    explicit RemoteWriter(RemoteScope &scope, Meaning meaning = Meaning::coordinators)
        : scope_(scope), as_stock_(meaning == Meaning::shards),
          earlier_parameters_(list_length(scope.parameters)), gates_{nullptr,
                                                                     list_copy(scope.gates)} {}

    // expression.cpp
    Sql write(Expr *expression);
    Sql condition(Expr *expression);
    Sql group_key(Expr *key);
    // `text` if nothing was refused; otherwise null, with the scope's parameters as they were.
    const char *finish(Sql text);

    // money.cpp: the numeric that the session would cast it to.
    Sql amount_of(Sql money);

    // lookups.cpp: nothing for what is no lookup in a mirror.
    std::optional<Sql> lookup(Expr *expression, bool selects_rows);

private:
    // expression.cpp
    const char *refuse(const char *format, ...) pg_attribute_printf(2, 3);
    Sql structure(Expr *expression);
    Sql conditional(Expr *expression);
    SqlList write_each(const List *expressions);
    Sql comma_list(const List *expressions);
    Sql boolean(const BoolExpr *node, bool is_condition);
    Sql case_of(const CaseExpr *node);
    Sql case_arms(const CaseExpr *node, std::optional<Sql> operand, bool is_simple);
    Sql coalesce(const CoalesceExpr *node);
    Sql subscript(const SubscriptingRef *node);
    Sql nullable(Expr *expression);

    // The text that `use` makes of an operand which it names several times. A short operand is
    // repeated; any other is computed once in a subquery, even if `use` would have skipped it.
    template <typename Use>
    Sql reusing(Sql operand, Use use) {
        if (operand.length() <= longest_repeated_operand)
            return use(operand);
        const char *name = psprintf("v%d", ++bound_operands_);
        const Sql result = use(sql("%s.value", name));
        if (is_over_aggregates_) // in the subquery, count(*) would count the subquery's rows
            return refuse("a long formula over aggregates cannot be sent to a shard");
        return sql("(SELECT %s FROM (SELECT %s OFFSET 0) %s(value))", result, operand, name)
            .as_query_level();
    }

    template <typename Use>
    Sql reusing(Sql first, Sql second, Use use) {
        return reusing(first,
                       [&](Sql a) { return reusing(second, [&](Sql b) { return use(a, b); }); });
    }

    // values.cpp
    const char *type_name(Oid type, int32 modifier = -1);
    Sql cast(Sql text, Oid type, int32 modifier = -1);
    TypeForm form_of(const Expr *expression) const;
    Sql bare_column(const Var *column);
    Sql column(const Var *column);
    Sql constant(const Const *value);
    Sql relabel(const RelabelType *node);
    Sql text_cast(const CoerceViaIO *node);
    Sql array_cast(const ArrayCoerceExpr *node);

    // parameters.cpp
    struct Traits {
        bool known;
        bool varies;            // from row to row; if so, the rest say nothing
        bool uses_case_operand; // of a CASE outside it
        bool may_fail;
        bool has_parameter;
    };
    // The row-independent arms of an AND or OR that come before the current one.
    struct Preconditions {
        Preconditions *outer;
        List *tests = NIL;    // not yet part of `all`
        bool started = false; // whether `outer` is part of `all`
        Expr *all = nullptr;
    };
    Traits traits_of(Node *node);
    // True if the expression has one value for all rows of one execution.
    bool is_row_independent(Expr *expression);
    Expr *all_of(Preconditions *preconditions);
    std::optional<Sql> as_parameter(Expr *expression);
    Sql parameter(Expr *expression);
    Sql parameter_as(Expr *expression, Oid type);

    // lookups.cpp
    class LookupWriter;

    // calls.cpp
    Sql function(const FuncExpr *call);
    Sql cast_function(const FuncExpr *call);
    Sql concatenation(const FuncExpr *call);
    Sql operation(const OpExpr *call, bool is_condition);
    Sql array_operation(const ScalarArrayOpExpr *call, bool is_condition);
    Sql equality_form(const OpExpr *call);
    Sql extreme(const MinMaxExpr *call);
    Sql aggregate(const Aggref *call);
    Sql aggregate_call(const Aggref *call);
    struct Callee;
    Sql ordered_set(const Callee &callee, const Aggref *call);
    Callee function_callee(Oid function);
    Callee operator_callee(Oid operator_id, const List *arguments);
    void check_function(const Callee &callee, Oid function);
    void check_arguments(const Callee &callee, const List *expressions);
    SqlList collated(const Callee &callee, const List *expressions, SqlList texts, Oid collation);
    SqlList arguments(const Callee &callee, const List *expressions, Oid collation);
    Sql applied(const Callee &callee, const OpExpr *call, SqlList operands, bool is_condition);
    Sql compared_value(const OpExpr *test);
    Sql invoke(const Callee &callee, const List *expressions, Oid collation, bool variadic);
    Sql result(const Callee &callee, Sql text, Oid type);

    // picks.cpp: nothing for another aggregate.
    std::optional<Sql> pick(const Aggref *call);
    Sql ordered_array(const Aggref *call);
    Sql comparable(Expr *value);

    // time_zone.cpp: nothing for a call that has nothing to do with zones.
    std::optional<Sql> zoned_call(Oid function, const List *arguments);
    std::optional<Sql> zoned_comparison(const OpExpr *call, bool is_condition);
    Sql compared_in_zone(Expr *local, const char *comparison, Expr *instant);
    Sql session_zone();
    Sql in_session_zone(Sql text);
    Sql named_zone(Expr *zone);
    Sql field_of(const char *function, Expr *field, Expr *source);
    Sql shifted(Expr *instant, Expr *span, const char *sign);
    Sql formatted(Expr *value, Expr *format);

    // money.cpp: nothing for a call that reads no lc_monetary.
    std::optional<Sql> money_cast(const FuncExpr *call);
    std::optional<Sql> among_amounts(const ScalarArrayOpExpr *call);
    Sql money_of(Sql amount);
    Sql session_decimals();

    // enum_order.cpp: nothing unless it orders the values of an enum that travels as labels.
    std::optional<Sql> enum_comparison(const OpExpr *call);
    std::optional<Sql> enum_extreme(const MinMaxExpr *call, const char *name);
    struct Labels;
    std::optional<Labels> labels_of(const Expr *value);
    Sql position_among(const Labels &labels, Expr *value);

    // versioned_calls.cpp: nothing for a call that all versions compute alike.
    std::optional<Sql> versioned_call(Oid function, const List *arguments);
    std::optional<Sql> over_ages(const Aggref *call, Sql filter);
    std::optional<Sql> made_interval(const List *parts);
    Sql truncated(const List *arguments, Sql zone);
    Sql subtracted(Expr *span);

    // versioned_casts.cpp
    std::optional<Sql> json_cast(const FuncExpr *call);
    Sql parsed(Sql value, Oid type);
    Sql with_unusual_scale(Sql number, int32 modifier);

    // Room for a column, or a call or two on columns. What repeats it is soon longer than this.
    static constexpr size_t longest_repeated_operand = 120;

    RemoteScope &scope_;
    bool as_stock_;
    int earlier_parameters_;
    const char *refusal_ = nullptr;
    std::optional<Sql> case_operand_; // what the innermost `CASE x WHEN` tests
    bool is_conditional_ = false;     // whether a row decides if the current node is evaluated
    bool is_over_aggregates_ = false; // one has been written, and the current node is in none
    bool hides_constants_ = false;
    Preconditions gates_;
    Preconditions *preconditions_ = &gates_; // what must hold for it to be evaluated
    bool makes_money_ = false;
    bool has_money_array_ = false;
    int bound_operands_ = 0;
    ExpressionMap<Traits, SameExpression::by_address> traits_;
};

// The text that the shard would send for a value, which is named twice.
Sql as_sent(Sql value);

// The text of a non-null constant of a string type; otherwise null.
const char *constant_text(const Expr *expression);

// An expression that raises an error which names both values, or is NULL if either is.
Sql failure_about(const char *complaint, Sql a, Sql b, const char *type);

// True if subtracting this interval may be an error here and not on a shard.
bool needs_negation_check(const Expr *span);

// True for a numeric, or an array of them, whose scale is negative or above its precision.
bool has_unusual_scale(Oid type, int32 modifier);

// False if the cast of one array element would have to be rewritten.
bool casts_alike_in_every_version(Expr *cast);

} // namespace partials
