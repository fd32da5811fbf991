// Builds expressions, and reads their types.
#pragma once

#include <initializer_list>

#include "pg/list.hpp"

namespace partials {

using Arguments = std::initializer_list<Expr *>;

Oid type_of(const Expr *expression);
Oid base_type_of(const Expr *expression); // without its domain
bool is_integer_type(Oid type);

// What numeric(precision, scale) declares.
struct NumericModifier {
    explicit NumericModifier(int32 modifier);

    int precision;
    int scale;
};

// A Var with the type, modifier and collation of `model`. Table 0 is no table.
Expr *column_like(const Expr *model, int table, int number);

Expr *call_function(Oid function, Arguments arguments);
Aggref *call_aggregate(Oid aggregate, Arguments arguments, Expr *filter = nullptr);

// The built-in function, aggregate or operator that takes exactly these arguments' types.
Oid built_in(const char *name, Expr *argument);
Expr *apply_operator(const char *name, Expr *left, Expr *right);

// A copy of `call` that takes other arguments and keeps their sort labels, without its FILTER.
Aggref *with_arguments(const Aggref *call, const List *arguments);

Expr *argument_of(const Aggref *call, int index);
Expr *cast_to(Oid type, Expr *value);
Expr *through_text(Expr *value, Oid type, Oid collation);
Expr *integer_constant(int32 value);
Expr *bigint_constant(int64 value);
Expr *boolean_constant(bool value);
Expr *null_like(const Expr *value);
Expr *zero_if_null(Expr *count);
Expr *is_not_null(Expr *value);
Expr *has_truth(Expr *condition, BoolTestType truth);
Expr *float_array(Arguments elements);

// array[1] and array[1:1].
Expr *first_element(Expr *array);
Expr *first_slice(Expr *array);

// A value as its domain's base type, and such a value as the type of `model` again.
Expr *without_domain(Expr *value);
Expr *typed_like(const Expr *model, Expr *value);

// CASE WHEN condition THEN value END, or the value itself without a condition.
Expr *only_where(Expr *condition, Expr *value);

// CASE WHEN condition THEN value ELSE otherwise END.
Expr *if_else(Expr *condition, Expr *value, Expr *otherwise);

} // namespace partials
