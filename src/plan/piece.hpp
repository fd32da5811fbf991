// A piece says what is wanted of an input's rows, for each group: a statistic, its argument and its
// filter. Each kind of input lowers it in its own way.
#pragma once

#include "pg/list.hpp"

namespace partials {

enum class Statistic : uint8 {
    count,   // of the non-NULL arguments; with no argument, of the rows
    sum,     // of the type that the built-in gives
    squares, // the sum of the squares of integers or numerics, which must each be exact
    min,
    max,
    variance, // the population's, of floats
    summary,  // this extension's
    first,    // the array that `call` makes in order, cut to its first element
    other,    // whatever `call` computes
};

// The parts that the plan reads from a summary besides its count and sum.
struct SummaryNeeds {
    bool min = false;
    bool max = false;
    bool squares = false;

    void add(const SummaryNeeds &more) {
        *this = {min || more.min, max || more.max, squares || more.squares};
    }
};

struct Piece {
    Statistic statistic;
    Expr *argument = nullptr; // `first` and `other` have their arguments in `call`
    Expr *filter = nullptr;
    const Aggref *call = nullptr; // for min, max, first, other: the aggregate, with no FILTER
    SummaryNeeds needs{};         // for a summary
    bool is_state = false;        // the result is one of this extension's states

    // The same piece over other columns.
    template <typename Rewrite>
    Piece rewritten(Rewrite rewrite) const {
        Piece piece = *this;
        piece.argument = argument != nullptr ? rewrite(argument) : nullptr;
        piece.filter = filter != nullptr ? rewrite(filter) : nullptr;
        if (statistic == Statistic::first || statistic == Statistic::other)
            piece.call = castNode(Aggref, rewrite(as_expr(call)));
        return piece;
    }

    // True for a summary that a shard without the extension can stand in for: see
    // numeric_range.hpp.
    bool can_be_sums() const;
};

// The piece as the server's own Agg node, here or on a shard, computes it.
Aggref *as_aggregate(const Piece &piece);

// What is sent of that aggregate's result.
Expr *part_sent(const Piece &piece, Expr *aggregate);

// True if a value that the aggregate has seen before changes nothing.
bool ignores_repeats(const Aggref *call);

// The reverse of as_aggregate, by which a plan can carry a piece as an expression and two numbers.
Piece from_aggregate(const Aggref *aggregate, Statistic statistic, SummaryNeeds needs);

} // namespace partials
