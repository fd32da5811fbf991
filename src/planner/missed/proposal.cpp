// A design makes everything in the task steady over a cell, by a key or by a measure. It is
// proposed only if the executor's own analysis finds that its cells answer the whole task, and if
// statistics predict far fewer cells than rows.
#include <algorithm>
#include <cmath>
#include <string_view>

#include "planner/missed/proposal.hpp"

#include "exec/fused/cells/answers.hpp"
#include "exec/fused/expressions/formula.hpp"
#include "pg/catalog/extension.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/node_kinds.hpp"
#include "pg/trees/walk.hpp"
#include "plan/buckets.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/inputs/summary_index.hpp"

extern "C" {
#include "access/genam.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace partials {
namespace {

constexpr int default_range_pages = 64;
constexpr int largest_range_pages = 1024;

// Rows for each cell. The index stores nothing below four.
constexpr double good_reduction = 10;
constexpr double least_reduction = 6;

// A column with no more values than this is a better key than an expression of it, since it serves
// other queries too.
constexpr double few_values = 100;

// With less, most ranges have a row that is out of place.
constexpr double ordered_correlation = 0.99;

// A condition that most ranges straddle would have them read from the table.
constexpr double fewest_ranges = 8;

// The task's columns, as those of range table entry `table`.
Expr *over(Index table, const Expr *expression) {
    return as_expr(replace_nodes(as_node(expression), [&](Node *node) -> Node * {
        if (!IsA(node, Var))
            return nullptr;
        const Var *column = castNode(Var, node);
        return as_node(makeVar(static_cast<int>(table), column->varattno, column->vartype,
                               column->vartypmod, column->varcollid, 0));
    }));
}

const char *sql_of(const Expr *expression, Oid table) {
    return deparse_expression(as_node(over(1, expression)),
                              deparse_context_for(get_rel_name(table), table), false, true);
}

bool can_be_indexed(Expr *expression) {
    return !contain_mutable_functions(as_node(expression)) &&
           !any_node(as_node(expression),
                     [](Node *node) { return IsA(node, Param) || IsA(node, SubPlan); });
}

// As a division by a column, or a cast from text. Overflow is left out: few queries guard against
// it.
bool fails_on_some_values(Expr *expression) {
    return any_node(as_node(expression), [](Node *node) {
        if (IsA(node, CoerceViaIO))
            return type_of(as_expr(node)) != TEXTOID && type_of(as_expr(node)) != VARCHAROID;
        if (!IsA(node, OpExpr) && !IsA(node, FuncExpr))
            return false;
        const auto [function, arguments] = function_call(as_expr(node));
        const std::string_view name = get_func_name(function);
        if (name.ends_with("div") || name.ends_with("mod"))
            return arguments != NIL && columns_of(llast(arguments)) != NIL;
        const bool is_json_cast = IsA(node, FuncExpr) && list_length(arguments) == 1 &&
                                  castNode(FuncExpr, node)->funcformat == COERCE_EXPLICIT_CAST &&
                                  type_of(nth<Expr>(arguments, 0)) == JSONBOID;
        return is_json_cast || name == "ln" || name == "log" || name == "log10" || name == "sqrt";
    });
}

Expr *text_constant(const char *text) {
    return as_expr(
        makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(text), false, false));
}

// The unit of date_trunc() within which a bucket of a time does not change, or null.
const char *unit_within(const Expr *bucket, const BucketStep &step) {
    const double run = step.run;
    if (step.form == Form::prints)
        return printed_unit(bucket);
    if (run >= 28.0 * SECS_PER_DAY)
        return "month";
    if (run >= SECS_PER_DAY)
        return "day";
    if (run >= SECS_PER_HOUR)
        return "hour";
    return run >= SECS_PER_MINUTE ? "minute" : nullptr;
}

// As for weeks that begin on Sunday. Midnight stays midnight.
Expr *without_days_added(Expr *time) {
    const std::optional<BucketStep> step = bucket_step(time);
    if (!step || step->form != Form::moves)
        return time;
    for (Expr *operand : each<Expr>(function_call(time).arguments))
        if (IsA(operand, Const) && type_of(operand) == INTERVALOID &&
            !castNode(Const, operand)->constisnull &&
            DatumGetIntervalP(castNode(Const, operand)->constvalue)->time == 0)
            return step->argument;
    return time;
}

// As the hour of a time does, but not its date.
bool comes_round(const BucketStep &step) {
    return step.form != Form::moves && step.form != Form::rounds && step.form != Form::divides;
}

class Statistics {
public:
    // An index holds every row, whatever the query's conditions. A partition stands alone too,
    // since making the plan has renumbered its links to its parent.
    explicit Statistics(const Verdict &verdict)
        : root_(palloc_copy(*verdict.root)), table_(palloc_copy(*verdict.rel)) {
        table_->reloptkind = RELOPT_BASEREL;
        table_->rows = clamp_row_est(table_->tuples);
        table_->baserestrictinfo = NIL;
        root_->simple_rel_array = static_cast<RelOptInfo **>(
            palloc0(root_->simple_rel_array_size * sizeof(RelOptInfo *)));
        root_->simple_rel_array[table_->relid] = table_;
        root_->append_rel_array = nullptr;
        root_->append_rel_list = NIL;
        root_->eq_classes = NIL;
    }

    double pages() const { return std::max<double>(table_->pages, 1); }

    bool is_ordered(const Expr *column) const {
        return std::fabs(correlation_of(root_, over(table_->relid, column))) >= ordered_correlation;
    }

    double values_of(const List *keys) const {
        return estimate_groups(root_, castNode(List, over(table_->relid, as_expr(keys))),
                               table_->rows);
    }

    bool has_few_values(Expr *column) const { return values_of(list_make1(column)) <= few_values; }

    // Rows for each cell. A range holds only its share of the values of a key that is in order.
    double reduction(const List *keys, int range_pages) const {
        const double share = std::min(range_pages / pages(), 1.0);
        const double rows = clamp_row_est(table_->rows * share);
        double cells = 1;
        // Different columns are taken to be independent, where the server would hope otherwise.
        for (List *rest = list_copy(keys); rest != NIL;) {
            const List *columns = columns_of(linitial(rest));
            List *alike = NIL;
            bool is_in_order = true;
            for (Expr *key : each<Expr>(rest))
                if (equal(columns_of(key), columns)) {
                    alike = lappend(alike, key);
                    is_in_order = is_in_order && follows_order(key);
                }
            const double values = values_of(alike) + (has_nulls(columns) ? 1 : 0);
            cells *= is_in_order ? 1 + share * (values - 1) : values;
            rest = list_difference_ptr(rest, alike);
        }
        return rows / cells;
    }

private:
    bool has_nulls(const List *columns) const {
        bool found = false;
        for (const Expr *column : each<Expr>(columns)) {
            VariableStatData variable;
            examine_variable(root_, as_node(over(table_->relid, column)), 0, &variable);
            found =
                found ||
                (HeapTupleIsValid(variable.statsTuple) &&
                 reinterpret_cast<Form_pg_statistic>(GETSTRUCT(variable.statsTuple))->stanullfrac >
                     0);
            ReleaseVariableStats(variable);
        }
        return found;
    }

    bool follows_order(Expr *key) const {
        for (std::optional<BucketStep> step; (step = bucket_step(key)) && !comes_round(*step);)
            key = step->argument;
        return IsA(key, Var) && is_ordered(key);
    }

    PlannerInfo *root_;
    RelOptInfo *table_;
};

class Design {
public:
    // A general design also serves the same query with other constants, but may have more cells.
    Design(const Statistics &statistics, const fused::Task &task, const fused::Feeds &feeds,
           bool is_general)
        : statistics_(statistics), is_general_(is_general) {
        find_guards(task, feeds);
        for (Expr *key : each<Expr>(task.keys))
            make_steady(key);
        for (Expr *condition : each<Expr>(task.conditions))
            make_steady(condition);
        for (const fused::Feed *feed : each<fused::Feed>(feeds.feeds)) {
            make_steady(feed->filter);
            if (feed->family == fused::Family::general)
                make_operands_steady(
                    as_node(nth<fused::AggregateDefinition>(feed->aggregates, 0)->call->args));
            else if (feed->argument != nullptr)
                summarize(feed->argument);
        }
        const fused::Contents of_keys(index::Definition{.keys = keys_});
        for (Expr *measure : each<Expr>(wanted_measures_))
            if (!of_keys.is_of_keys(measure))
                measures_ = lappend(measures_, measure);
    }

    const List *keys() const { return keys_; }
    bool compares_measures() const { return compares_measures_; }
    bool fits() const { return list_length(keys_) + list_length(measures_) < INDEX_MAX_KEYS; }

    fused::Contents contents() const { return contents_of(keys_, measures_); }

    bool is_within(const fused::Contents &existing, List *conditions) const {
        for (Expr *key : each<Expr>(keys_))
            if (!existing.key_of(key))
                return false;
        for (Expr *measure : each<Expr>(measures_))
            if (!existing.measure_of(measure))
                return false;
        return predicate_implied_by(const_cast<List *>(existing.predicate()), conditions, false);
    }

    const char *statement(Oid table, int range_pages) const {
        const auto text_of = [&](Expr *expression) {
            const char *text = sql_of(expression, table);
            return IsA(expression, Var) ? text : psprintf("(%s)", text);
        };
        StringInfoData columns;
        StringInfoData included;
        initStringInfo(&columns);
        initStringInfo(&included);
        const auto add = [](StringInfoData &list, const char *text, const char *suffix) {
            appendStringInfo(&list, "%s%s%s", list.len > 0 ? ", " : "", text, suffix);
        };
        for (Expr *key : each<Expr>(keys_))
            add(columns, text_of(key), "");
        // INCLUDE takes no expression, and cannot be all that an index has.
        for (Expr *measure : each<Expr>(measures_)) {
            if (IsA(measure, Var) && columns.len > 0)
                add(included, text_of(measure), "");
            else
                add(columns, text_of(measure), psprintf(" %s", measure_class()));
        }
        return psprintf(
            "CREATE INDEX ON %s USING partials (%s)%s%s%s",
            quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(table)),
                                       get_rel_name(table)),
            columns.len > 0 ? columns.data : "(true)",
            included.len > 0 ? psprintf(" INCLUDE (%s)", included.data) : "",
            range_pages != default_range_pages
                ? psprintf(" WITH (pages_per_range = %d)", range_pages)
                : "",
            needs_guards() ? psprintf(" WHERE %s", sql_of(make_ands_explicit(guards_), table))
                           : "");
    }

private:
    static const char *measure_class() {
        constexpr const char *name = "partials_measure_ops";
        return OidIsValid(OpclassnameGetOpcid(get_index_am_oid("partials", false), name))
                   ? name
                   : quote_qualified_identifier(get_namespace_name(extension_schema()), name);
    }

    static fused::Contents contents_of(List *keys, const List *measures) {
        index::Definition definition{.keys = keys};
        for (Expr *measure : each<Expr>(measures))
            definition.measures = lappend(
                definition.measures,
                palloc_copy(index::Measure{measure, index::role_of_measure(type_of(measure))}));
        return fused::Contents(definition);
    }

    // An index computes its expressions for every row, and an error there refuses the row. So one
    // that can fail is indexed only under the query's conditions, and if nothing else guards it.
    void find_guards(const fused::Task &task, const fused::Feeds &feeds) {
        for (Expr *condition : each<Expr>(task.conditions)) {
            if (is_decided_by_extremes(condition, columns_of(condition)))
                continue;
            if (!can_be_indexed(condition))
                return;
            guards_ = lappend(guards_, condition);
        }
        List *reached = list_concat_copy(task.keys, task.conditions);
        for (const fused::Feed *feed : each<fused::Feed>(feeds.feeds))
            if (Expr *first = feed->filter != nullptr ? feed->filter : feed->argument)
                reached = lappend(reached, fused::without_widening(first));
        for (Expr *expression : each<Expr>(reached))
            always_reached_ = lappend(always_reached_, without_relabeling(expression));
    }

    bool needs_guards() const {
        return guards_ != NIL && fails_on_some_values(as_expr(list_concat_copy(keys_, measures_)));
    }

    bool may_index(Expr *expression) const {
        return can_be_indexed(expression) &&
               (list_member(always_reached_, expression) || !fails_on_some_values(expression));
    }

    void add_key(Expr *key) { keys_ = list_append_unique(keys_, key); }

    void add_measure(Expr *measure) {
        wanted_measures_ = list_append_unique(wanted_measures_, measure);
    }

    void make_steady(Expr *expression) {
        check_stack_depth();
        List *columns = columns_of(expression);
        if (columns == NIL)
            return;
        expression = without_relabeling(expression);
        const bool is_compound = IsA(expression, BoolExpr) && is_general_;
        if (IsA(expression, Var) || (is_general_ && have_few_values(columns)))
            keys_ = list_concat_unique(keys_, columns);
        else if (!is_compound && is_decided_by_extremes(expression, columns))
            compare_measure(nth<Expr>(columns, 0));
        else if (!is_compound && may_index(expression))
            add_key(expression);
        else if (!add_clock_key(expression))
            make_operands_steady(as_node(expression));
    }

    // The arms of a simple CASE mean nothing apart from it.
    void make_operands_steady(Node *node) {
        if (node == nullptr)
            return;
        if (IsA(node, CaseExpr) && castNode(CaseExpr, node)->arg != nullptr) {
            keys_ = list_concat_unique(keys_, columns_of(node));
            return;
        }
        any_child(node, [&](Node *operand) {
            if (!is_expression(operand))
                make_operands_steady(operand);
            else
                make_steady(as_expr(operand));
            return false;
        });
    }

    bool have_few_values(const List *columns) const {
        for (Expr *column : each<Expr>(columns))
            if (!statistics_.has_few_values(column))
                return false;
        return true;
    }

    // True for a comparison of a column that the table is in the order of.
    bool is_decided_by_extremes(Expr *condition, const List *columns) const {
        const auto repeats = [](Node *node) {
            const auto step = IsA(node, List) ? std::nullopt : bucket_step(as_expr(node));
            return step && comes_round(*step);
        };
        return type_of(condition) == BOOLOID && !any_node(as_node(condition), repeats) &&
               !IsA(condition, NullTest) && list_length(columns) == 1 &&
               statistics_.is_ordered(nth<Expr>(columns, 0)) &&
               steadiness_of(contents_of(NIL, columns), condition, fused::Use::condition) !=
                   nullptr;
    }

    void compare_measure(Expr *column) {
        add_measure(column);
        compares_measures_ = true;
    }

    // A bucket that depends on the session cannot be a key. One on the session's clock that is at
    // least as fine keeps cells from straddling it.
    bool add_clock_key(Expr *bucket) {
        const std::optional<BucketStep> step = bucket_step(bucket);
        if (!step)
            return false;
        Expr *time = without_days_added(step->argument);
        const Oid type = getBaseType(type_of(time));
        const bool is_shifted = time != step->argument && step->run >= SECS_PER_DAY;
        const char *unit = is_shifted ? "day" : unit_within(bucket, *step);
        if (!IsA(time, Var) || (type != TIMESTAMPTZOID && type != TIMESTAMPOID) || unit == nullptr)
            return false;
        add_measure(time);
        if (type == TIMESTAMPTZOID)
            time = call_function(F_TIMEZONE_TEXT_TIMESTAMPTZ,
                                 {text_constant(pg_get_timezone_name(session_timezone)), time});
        add_key(call_function(F_DATE_TRUNC_TEXT_TIMESTAMP, {text_constant(unit), time}));
        return true;
    }

    void summarize(Expr *argument) {
        check_stack_depth();
        argument = without_relabeling(fused::without_widening(argument));
        if (columns_of(argument) == NIL)
            return;
        if (may_index(argument))
            return add_measure(argument);
        if (IsA(argument, CaseExpr) && castNode(CaseExpr, argument)->arg == nullptr) {
            for (const CaseWhen *arm : each<CaseWhen>(castNode(CaseExpr, argument)->args)) {
                make_steady(arm->expr);
                summarize(arm->result);
            }
            return summarize(castNode(CaseExpr, argument)->defresult);
        }
        const auto [function, factors] = function_call(argument);
        for (int side = 0; function == F_NUMERIC_MUL && side < 2; ++side)
            if (Expr *own = nth<Expr>(factors, side); may_index(own) && columns_of(own) != NIL) {
                summarize(own);
                return make_steady(nth<Expr>(factors, 1 - side));
            }
        make_steady(argument);
    }

    const Statistics &statistics_;
    bool is_general_;
    bool compares_measures_ = false;
    List *guards_ = NIL;         // the conditions, but for ranges of the table's order
    List *always_reached_ = NIL; // by the rows that pass them
    List *keys_ = NIL;
    List *wanted_measures_ = NIL;
    List *measures_ = NIL; // those that the keys do not give
};

// The default if it reduces well, and otherwise the nearest that does; or 0.
int range_pages_for(const Design &design, const Statistics &statistics) {
    int largest = largest_range_pages;
    while (design.compares_measures() && largest > 1 &&
           largest * fewest_ranges > statistics.pages())
        largest /= 2;
    for (int pages = std::min(default_range_pages, largest); pages <= largest; pages *= 2)
        if (statistics.reduction(design.keys(), pages) >=
            (pages < largest ? good_reduction : least_reduction))
            return pages;
    return 0;
}

const char *too_many_cells(const Design &design, Oid table) {
    if (design.keys() == NIL)
        return "no summary index would help: the table has too few rows";
    return psprintf("no summary index would help: its keys (%s) would have too many values",
                    sql_of(as_expr(design.keys()), table));
}

// VACUUM alone counts the rows, but says nothing of any column.
bool is_analyzed(const Verdict &verdict) {
    for (AttrNumber column = 1; column <= verdict.rel->max_attr; ++column)
        if (SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(verdict.table),
                                  Int16GetDatum(column), BoolGetDatum(false)))
            return true;
    return false;
}

bool exists_already(const Design &design, const LocalScan &scan, const RelOptInfo *table,
                    List *conditions) {
    bool exists = false;
    for (const IndexOptInfo *candidate : each<IndexOptInfo>(table->indexlist)) {
        if (candidate->hypothetical || !index::is_summary_method(candidate->relam))
            continue;
        Relation summary_index = index_open(candidate->indexoid, NoLock);
        const fused::Contents existing(summary_index, scan.node->scanrelid);
        exists = exists || design.is_within(existing, conditions);
        index_close(summary_index, NoLock);
    }
    return exists;
}

bool is_answered_by_its_index(const LocalScan &scan, const fused::Task &task,
                              const fused::Feeds &feeds) {
    if (!OidIsValid(task.summary_index))
        return false;
    Relation summary_index = index_open(task.summary_index, NoLock);
    const fused::Contents contents(summary_index, scan.node->scanrelid);
    const bool is_answered =
        fused::Answers(contents, task.conditions, task.keys, feeds).is_complete();
    index_close(summary_index, NoLock);
    return is_answered;
}

} // namespace

Proposal propose_index(const LocalScan &scan, const Verdict &verdict) {
    fused::Feeds feeds;
    if (!scan.task || !feeds.lower(scan.task->pieces) ||
        is_answered_by_its_index(scan, *scan.task, feeds))
        return {};
    const fused::Task &task = *scan.task;
    if (IsCatalogRelationOid(scan.table))
        return {.obstacle = "a system catalog cannot have a summary index"};
    if (!is_analyzed(verdict)) {
        const char *unused = why_index_is_unused(scan, verdict.rel);
        return {.obstacle =
                    unused != nullptr
                        ? unused
                        : "no summary index can be proposed without statistics; run ANALYZE"};
    }
    const Statistics statistics(verdict);
    const char *obstacle = nullptr;
    for (const bool is_general : {true, false}) {
        const Design design(statistics, task, feeds, is_general);
        const fused::Contents contents = design.contents();
        if (!design.fits())
            obstacle = "a summary index would need more columns than an index can have";
        else if (!fused::Answers(contents, task.conditions, task.keys, feeds).is_complete())
            obstacle = "no summary index could compute one of the query's expressions";
        else if (const int pages = range_pages_for(design, statistics); pages == 0)
            obstacle = too_many_cells(design, scan.table);
        else
            return {exists_already(design, scan, verdict.rel, task.conditions)
                        ? nullptr
                        : design.statement(scan.table, pages)};
    }
    return {.obstacle = obstacle};
}

} // namespace partials
