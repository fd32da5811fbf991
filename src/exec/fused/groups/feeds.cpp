#include "exec/fused/groups/feeds.hpp"

#include "exec/fused/expressions/decimal.hpp"
#include "pg/expressions.hpp"
#include "pg/walk.hpp"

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

// Fills in what one piece reads and gives.
bool lower_piece(const Piece &piece, Feed &feed, Output &output) {
    if (piece.statistic == Statistic::other)
        return false;
    output = {piece.statistic, as_aggregate(piece)->aggtype, -1};
    feed = {Family::any, nullptr, piece.filter, {}};
    if (piece.argument != nullptr)
        feed.argument = without_widening(piece.argument);
    if (piece.statistic == Statistic::count)
        return true;

    const bool is_extreme = piece.statistic == Statistic::min || piece.statistic == Statistic::max;
    feed.family = is_extreme && sorts_as_integer(output.type) ? Family::decimal
                                                              : family_of(type_of(piece.argument));
    feed.needs = needs_of(piece.statistic, piece.needs);
    // A binary-coercible cast can change what the bytes mean, as from oid to integer.
    const Oid stored_type = getBaseType(type_of(feed.argument));
    return feed.family != Family::any &&
           (family_of(stored_type) == feed.family || stored_type == output.type);
}

} // namespace

bool Feeds::lower(const List *pieces) {
    for (const Piece *piece : each<Piece>(pieces)) {
        Feed feed{};
        Output output{};
        if (!lower_piece(*piece, feed, output))
            return false;
        output.feed = share(feed);
        outputs = lappend(outputs, palloc_copy(output));
    }
    return true;
}

int Feeds::share(const Feed &wanted) {
    for (int i = 0; i < list_length(feeds); ++i) {
        Feed &known = *nth<Feed>(feeds, i);
        if (!equal(known.argument, wanted.argument) || !equal(known.filter, wanted.filter))
            continue;
        // Every family counts, and an argument's type allows no more than one other.
        if (wanted.family != Family::any)
            known.family = wanted.family;
        known.needs.add(wanted.needs);
        return i;
    }
    feeds = lappend(feeds, palloc_copy(wanted));
    return list_length(feeds) - 1;
}

} // namespace partials::fused
