#include "exec/fused/groups/feeds.hpp"

#include "exec/fused/expressions/formula.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

Family family_of(Oid type) {
    switch (getBaseType(type)) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:
        return Family::decimal;
    case FLOAT4OID:
    case FLOAT8OID:
        return Family::floating;
    case INTERVALOID:
        return Family::interval;
    default:
        return Family::any;
    }
}

bool sorts_as_integer(Oid type) {
    return type == DATEOID || type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

SummaryNeeds needs_of(Statistic statistic, const SummaryNeeds &of_summary) {
    if (statistic == Statistic::summary)
        return of_summary;
    return {statistic == Statistic::min, statistic == Statistic::max,
            statistic == Statistic::squares || statistic == Statistic::variance};
}

// Fills in what a piece reads, if one of the batch loops can compute it.
bool lower_to_loop(const Piece &piece, Oid result, Feed &feed) {
    if (piece.statistic == Statistic::other)
        return false;
    feed = {Family::any, nullptr, piece.filter, {}, NIL};
    if (piece.argument != nullptr)
        feed.argument = without_widening(piece.argument);
    if (piece.statistic == Statistic::count)
        return true;

    const bool is_extreme = piece.statistic == Statistic::min || piece.statistic == Statistic::max;
    feed.family = is_extreme && sorts_as_integer(result) ? Family::decimal
                                                         : family_of(type_of(piece.argument));
    feed.needs = needs_of(piece.statistic, piece.needs);
    // A binary-coercible cast can change what the bytes mean, as from oid to integer.
    const Oid stored_type = base_type_of(feed.argument);
    return feed.family != Family::any &&
           (family_of(stored_type) == feed.family || stored_type == result);
}

} // namespace

bool Feeds::lower(const List *pieces) {
    for (const Piece *piece : each<Piece>(pieces)) {
        const Aggref *call = as_aggregate(*piece);
        if (call->aggorder != NIL || call->aggdistinct != NIL)
            return false;
        Output output{piece->statistic, call->aggtype, get_typlen(call->aggtype), 0, 0};
        if (Feed feed{}; lower_to_loop(*piece, call->aggtype, feed))
            share(feed, output);
        else
            share(call, output);
        outputs = lappend(outputs, palloc_copy(output));
    }
    by_input_.clear();
    return true;
}

void Feeds::share(const Feed &wanted, Output &output) {
    List *&alike = by_input_[list_make2(wanted.filter, wanted.argument)];
    if (alike == NIL)
        add(wanted, alike);
    output.feed = linitial_int(alike);
    Feed &known = *nth<Feed>(feeds, output.feed);
    // Every family counts, and an argument's type allows no more than one other.
    if (wanted.family != Family::any)
        known.family = wanted.family;
    known.needs.add(wanted.needs);
}

void Feeds::share(const Aggref *call, Output &output) {
    has_general_ = true;
    AggregateDefinition *wanted = palloc_copy(AggregateDefinition(call));
    // The third member keeps these apart from the other families' feeds.
    List *&alike = by_input_[list_make3(call->aggfilter, call->args, NIL)];
    const auto sharing_feed = [&] {
        for (int index = 0; index < list_length(alike); ++index) {
            const Feed *known = nth<Feed>(feeds, list_nth_int(alike, index));
            if (wanted->shares_state_with(*nth<AggregateDefinition>(known->aggregates, 0)))
                return list_nth_int(alike, index);
        }
        return add({Family::general, nullptr, call->aggfilter, {}, NIL}, alike);
    };
    output.feed = sharing_feed();
    List *&aggregates = nth<Feed>(feeds, output.feed)->aggregates;
    output.aggregate = list_length(aggregates);
    aggregates = lappend(aggregates, wanted);
}

int Feeds::add(const Feed &feed, List *&alike) {
    alike = lappend_int(alike, list_length(feeds));
    feeds = lappend(feeds, palloc_copy(feed));
    return llast_int(alike);
}

} // namespace partials::fused
