// A lookup in a mirror, as built-in expressions over parameters. A shard plans those as constants,
// so it hashes the array of `= ANY`, and one that has the library has kernels for them all.
//
//   has     key = ANY ($keys)
//   label   $labels[width_bucket(key, $keys)]      or, for text,  $labels[($positions -> key)::int]
//   value   $values[$numbers[position]]            or  ($values ->> $numbers[position])::type
//
// Integers and dates that lie close together need no search: see MirrorShape::may_be_dense.
// A join to unnest() would be slower, and could not stand wherever an expression may.
#include "plan/lookups.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/mirrors/registry.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// A shard's planner looks up each member of an array in its statistics. That pays only while an
// index, or the pruning of its own partitions, might serve.
constexpr double most_keys_to_estimate = 1000;
constexpr double largest_share_for_index = 0.01;

bool is_by_text(const KeyColumn &column) {
    return column.search == KeyColumn::Search::text;
}

} // namespace

class RemoteWriter::LookupWriter {
public:
    LookupWriter(RemoteWriter &writer, const Lookup &lookup, const Mirror &mirror)
        : writer_(writer), lookup_(lookup), mirror_(mirror), shape_(mirror.shape) {
        for (const KeyColumn &column : shape_.key) {
            const Sql key = writer.write(nth<Expr>(lookup.key, keys_.size()));
            keys_.append(!is_by_text(column)              ? key
                         : column.fact.type == NUMERICOID ? sql("trim_scale(%s)::text", key)
                                                          : sql("%s::text", key));
        }
    }

    // NULL, in place of false, for some keys with a null.
    Sql has(bool selects_rows) const {
        const bool is_estimated = selects_rows && (mirror_.keys <= most_keys_to_estimate ||
                                                   mirror_.share <= largest_share_for_index);
        const auto hidden = [](Sql test) { return sql("COALESCE(%s, false)", test); };
        SqlList tests;
        for (int column = 0; column < keys_.size(); ++column) {
            const Sql members = distinct(column);
            const Sql plain = sql("(%s = ANY (%s))", keys_[column], members);
            // Only the plain test matches an index, but its collation might be nondeterministic.
            if (is_estimated || !is_by_text(shape_.key[column]))
                tests.append(is_estimated ? plain : hidden(plain));
            if (is_by_text(shape_.key[column]))
                tests.append(hidden(sql("%s COLLATE \"C\" = ANY (%s)", keys_[column], members)));
        }
        for (int column = 1; column < keys_.size(); ++column)
            tests.append(hidden(sql("%s = ANY (%s)", pair(column), pairs(column))));
        return tests.size() == 1 ? tests[0] : sql("(%s)", tests.joined(" AND "));
    }

    // These two may be another key's, if this one has no match.
    Sql label() const { return by_position(shape_.labels_part()); }

    Sql value(Oid type) const {
        const Sql number = by_position(shape_.numbers_part(lookup_.number));
        const int values = shape_.values_part(lookup_.number);
        if (travels_in_array(type))
            return sql("(%s)[%s]", part(values, get_array_type(type)), number);
        return writer_.cast(sql("(%s ->> %s)", part(values, JSONBOID), number), type);
    }

private:
    // The part is text here, and the shard reads it as the type that the statement gives it.
    Sql part(int number, Oid type) const {
        const Expr *model = as_expr(makeNullConst(TEXTOID, -1, InvalidOid));
        return writer_.parameter_as(part_call(lookup_.mirror, number, model), type);
    }

    Sql distinct(int column) const {
        const KeyColumn &key = shape_.key[column];
        return part(MirrorShape::distinct_part(column),
                    is_by_text(key) ? TEXTARRAYOID : get_array_type(key.fact.type));
    }

    Sql pairs(int column) const { return part(MirrorShape::pairs_part(column), INT8ARRAYOID); }

    Sql position_in_column(int column) const {
        if (is_by_text(shape_.key[column]))
            return sql("(%s -> %s)::integer", part(MirrorShape::positions_part(column), JSONBOID),
                       keys_[column]);
        return sql("width_bucket(%s, %s)", keys_[column], distinct(column));
    }

    Sql pair(int column) const {
        return sql("(%s * %s + %s)", position_up_to(column - 1),
                   psprintf(INT64_FORMAT, MirrorShape::pair_factor), position_in_column(column));
    }

    Sql position_up_to(int column) const {
        return column == 0 ? position_in_column(0)
                           : sql("width_bucket(%s, %s)", pair(column), pairs(column));
    }

    Sql by_position(int number) const {
        return sql("(%s)[%s]", part(number, INT4ARRAYOID), position());
    }

    // The shard's planner keeps only one arm. No key can make the subtraction overflow.
    Sql position() const {
        const Sql searched = position_up_to(keys_.size() - 1);
        if (!shape_.may_be_dense())
            return searched;
        const Sql least = part(shape_.least_part(), shape_.key[0].fact.type);
        const Sql greatest = part(shape_.greatest_part(), shape_.key[0].fact.type);
        return sql("CASE WHEN %s IS NULL THEN %s ELSE LEAST(GREATEST(%s, %s), %s) - %s + 1 END",
                   least, searched, keys_[0], least, greatest, least);
    }

    RemoteWriter &writer_;
    const Lookup &lookup_;
    const Mirror &mirror_;
    const MirrorShape &shape_;
    SqlList keys_; // as the shard searches by them
};

std::optional<Sql> RemoteWriter::lookup(Expr *expression, bool selects_rows) {
    const std::optional<Lookup> found = as_lookup(as_node(expression));
    Mirror *mirror = mirror_behind(scope_.root, as_node(expression));
    if (!found || mirror == nullptr)
        return std::nullopt;
    if (mirror->why_local != nullptr)
        return refuse("%s", mirror->why_local);
    const Oid type = base_type_of(expression);
    if (type == CASHOID || type == MONEYARRAYOID)
        return refuse("a dimension's money is spelt as each server's lc_monetary says");
    mirror->shape.travels = true;
    const LookupWriter writer(*this, *found, *mirror);
    if (found->kind == Lookup::Kind::has)
        return writer.has(selects_rows);
    const Sql result = found->kind == Lookup::Kind::label ? writer.label() : writer.value(type);
    const bool finds_only_matches =
        mirror->shape.key.size() == 1 && is_by_text(mirror->shape.key[0]);
    if (finds_only_matches || list_member_int(scope_.matched_mirrors, found->mirror->paramid))
        return sql("(%s)", result);
    return sql("(CASE WHEN %s THEN %s END)", writer.has(false), result);
}

const char *remote_row_condition(RemoteScope &scope, Expr *condition) {
    const std::optional<Lookup> found = as_lookup(as_node(condition));
    if (!found || found->kind != Lookup::Kind::has ||
        mirror_behind(scope.root, as_node(condition)) == nullptr)
        return remote_expression(scope, condition);
    RemoteWriter writer(scope);
    const char *text = writer.finish(writer.lookup(condition, true).value());
    scope.matched_mirrors = lappend_int(scope.matched_mirrors, found->mirror->paramid);
    return text;
}

} // namespace partials
