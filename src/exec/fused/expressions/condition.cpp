#include <algorithm>
#include <string_view>

#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/condition.hpp"

#include "exec/fused/expressions/decimal.hpp"
#include "exec/fused/expressions/range.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/uuid.h"
}

namespace partials::fused {

namespace {

enum class Form : uint8 { general, null_test, flag, range, decimal, same_bytes };

// A clause taken apart. A comparison has its constant, if any, on the right.
struct Shape {
    Form form = Form::general;
    Expr *left = nullptr;
    Expr *right = nullptr;
    Oid left_type = InvalidOid;
    Oid right_type = InvalidOid;
    Comparison comparison; // null tests and flags use only `negated`
};

// What an operator means in the default ordering of `type`.
Comparison comparison_of(Oid operation, Oid type) {
    const Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    if (const int strategy = get_op_opfamily_strategy(operation, family))
        return {static_cast<StrategyNumber>(strategy), false};
    if (get_op_opfamily_strategy(get_negator(operation), family) == BTEqualStrategyNumber)
        return {BTEqualStrategyNumber, true};
    return {};
}

Form form_of_comparison(const Shape &shape, Oid collation) {
    if (shape.left_type == NUMERICOID && shape.right_type == NUMERICOID)
        return is_fixed_point(shape.left) && is_fixed_point(shape.right) ? Form::decimal
                                                                         : Form::general;
    if (column_of(shape.left) == InvalidAttrNumber || !is_constant(shape.right))
        return Form::general;
    if (compares_as_range(shape.left_type, shape.right_type))
        return Form::range;
    if (shape.comparison.strategy != BTEqualStrategyNumber || shape.left_type != shape.right_type)
        return Form::general;
    const bool is_text = shape.left_type == TEXTOID || shape.left_type == BPCHAROID;
    const bool bytes_decide =
        is_text ? OidIsValid(collation) && get_collation_isdeterministic(collation)
                : shape.left_type == UUIDOID;
    return bytes_decide ? Form::same_bytes : Form::general;
}

Shape shape_of_operation(const OpExpr *operation) {
    if (list_length(operation->args) != 2 || operation->opno >= FirstGenbkiObjectId)
        return {};
    Shape shape;
    shape.left = nth<Expr>(operation->args, 0);
    shape.right = nth<Expr>(operation->args, 1);
    op_input_types(operation->opno, &shape.left_type, &shape.right_type);
    shape.comparison = comparison_of(operation->opno, shape.left_type);
    if (shape.comparison.strategy == InvalidStrategy)
        return {};
    if (is_constant(shape.left)) {
        std::swap(shape.left, shape.right);
        std::swap(shape.left_type, shape.right_type);
        shape.comparison.strategy = BTCommuteStrategyNumber(shape.comparison.strategy);
    }
    shape.form = form_of_comparison(shape, operation->inputcollid);
    return shape;
}

Shape shape_of(Expr *clause) {
    if (IsA(clause, OpExpr))
        return shape_of_operation(castNode(OpExpr, clause));
    Shape shape;
    if (IsA(clause, NullTest) && !castNode(NullTest, clause)->argisrow) {
        shape.form = Form::null_test;
        shape.left = castNode(NullTest, clause)->arg;
        shape.comparison.negated = castNode(NullTest, clause)->nulltesttype == IS_NOT_NULL;
    } else {
        shape.form = Form::flag;
        shape.comparison.negated = is_notclause(clause);
        shape.left = shape.comparison.negated ? get_notclausearg(clause) : clause;
    }
    return column_of(shape.left) != InvalidAttrNumber ? shape : Shape{};
}

// A stored value's bytes, as equality sees them.
std::string_view bytes_of(Oid type, Datum value) {
    const char *start = DatumGetPointer(value);
    if (type == UUIDOID)
        return {start, UUID_LEN};
    const std::string_view text(VARDATA_ANY(start), VARSIZE_ANY_EXHDR(start));
    return type == BPCHAROID ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
}

bool is_toasted(Oid type, Datum value) {
    const char *start = DatumGetPointer(value);
    return type != UUIDOID && (VARATT_IS_EXTERNAL(start) || VARATT_IS_COMPRESSED(start));
}

class Test {
public:
    Test(Scope &scope, Expr *clause);
    void narrow(Rows &rows);

private:
    void narrow_to_range(Rows &rows, const Vector &column);
    void narrow_by_bytes(Rows &rows, const Vector &column) const;
    void narrow_by_decimals(Rows &rows) const;

    Shape shape_;
    // Built for every form, because building it checks the right to call the clause's functions.
    Evaluator evaluator_;
    Operand *column_ = nullptr;
    Constant *constant_ = nullptr;
    Range range_;
    DecimalOperand *left_ = nullptr;
    DecimalOperand *right_ = nullptr;
};

Test::Test(Scope &scope, Expr *clause) : shape_(shape_of(clause)), evaluator_(scope, clause) {
    if (shape_.form == Form::decimal) {
        left_ = make<DecimalOperand>(scope, shape_.left);
        right_ = make<DecimalOperand>(scope, shape_.right);
    } else if (shape_.form != Form::general) {
        column_ = make<Operand>(scope, shape_.left);
        if (shape_.right != nullptr)
            constant_ = make<Constant>(scope, shape_.right);
    }
}

void Test::narrow(Rows &rows) {
    evaluator_.fetch();
    if (shape_.form == Form::general)
        return rows.select(rows, [&](int row) { return evaluator_.holds(row); });
    if (shape_.form == Form::decimal)
        return narrow_by_decimals(rows);

    const Vector &column = column_->evaluate(rows);
    const bool negated = shape_.comparison.negated;
    if (shape_.form == Form::null_test)
        return rows.select(rows, [&](int row) { return column.nulls[row] != negated; });
    if (shape_.form == Form::flag)
        return rows.select(rows, [&](int row) {
            return !column.nulls[row] & (DatumGetBool(column.values[row]) != negated);
        });

    const bool changed = constant_->refresh();
    const auto [constant, is_null] = constant_->value;
    if (is_null) {
        rows.count = 0;
    } else if (shape_.form == Form::same_bytes) {
        narrow_by_bytes(rows, column);
    } else {
        if (changed)
            range_ = range_of(shape_.left_type, shape_.comparison, shape_.right_type, constant);
        narrow_to_range(rows, column);
    }
}

void Test::narrow_to_range(Rows &rows, const Vector &column) {
    const auto by_rank = [&, range = range_](auto rank) {
        rows.select(rows, [&](int row) {
            return !column.nulls[row] & range.contains(rank(column.values[row]));
        });
    };
    if (shape_.left_type == FLOAT8OID)
        by_rank([](Datum value) { return float_rank(DatumGetFloat8(value)); });
    else if (shape_.left_type == FLOAT4OID)
        by_rank([](Datum value) { return float_rank(DatumGetFloat4(value)); });
    else
        by_rank([](Datum value) { return static_cast<int64>(value); });
}

void Test::narrow_by_bytes(Rows &rows, const Vector &column) const {
    const Oid type = shape_.left_type;
    if (is_toasted(type, constant_->value.value))
        return rows.select(rows, [&](int row) { return evaluator_.holds(row); });
    const std::string_view wanted = bytes_of(type, constant_->value.value);
    rows.select(rows, [&](int row) {
        if (column.nulls[row])
            return false;
        if (is_toasted(type, column.values[row]))
            return evaluator_.holds(row);
        return (bytes_of(type, column.values[row]) == wanted) != shape_.comparison.negated;
    });
}

void Test::narrow_by_decimals(Rows &rows) const {
    const DecimalVector &left = left_->evaluate(rows);
    const DecimalVector &right = right_->evaluate(rows);
    const Comparison comparison = shape_.comparison;
    const std::array holds{comparison.holds(-1), comparison.holds(0), comparison.holds(1)};
    rows.select(rows, [&](int row) {
        const unsigned marks = left.scales[row] | right.scales[row];
        if (unlikely(marks >= DecimalVector::wide))
            return (marks & DecimalVector::wide) != 0 && evaluator_.holds(row);
        const int128 a = int128{left.units[row]} * powers_of_ten[right.scales[row]];
        const int128 b = int128{right.units[row]} * powers_of_ten[left.scales[row]];
        return holds[int{a > b} + int{a >= b}];
    });
}

} // namespace

bool is_simple_condition(Expr *clause) {
    return shape_of(clause).form != Form::general;
}

Conditions::Conditions(Scope &scope, const List *clauses) {
    for (Expr *clause : each<Expr>(clauses))
        tests_ = lappend(tests_, make<Test>(scope, clause));
}

void Conditions::narrow(Rows &rows) const {
    for (Test *test : each<Test>(tests_))
        if (!rows.empty())
            test->narrow(rows);
}

} // namespace partials::fused
