// How many values an expression has, from its form and its columns' statistics.
#pragma once

#include "planner/statistics/distribution.hpp"

namespace partials {

struct Spread {
    double values;
    double proven; // as many as there is evidence for; the rest is a guess

    // Set if the expression reads only this column, and is constant over runs of it.
    const Distribution *column = nullptr;
    double run = 0;
    double scale = 1; // how far it moves as the column moves by 1, or NaN

    double span = unbounded; // between its least and greatest values
};

class Spreads {
public:
    Spreads(PlannerInfo *root, Guesses guesses) : root_(root), guesses_(guesses) {}

    // The expression must not be volatile, return a set or hold an aggregate.
    Spread of(Node *expression);

    // Of their combinations.
    Spread of_all(const List *expressions);

private:
    Spread by_form(Node *expression);
    Spread of_column(Var *column);
    Spread of_choice(const List *alternatives);
    Spread of_call(Node *call, const List *arguments);
    const Distribution *distribution(Node *column);

    PlannerInfo *root_;
    Guesses guesses_;
    int depth_ = 0;
    List *columns_ = NIL; // those looked up so far, beside their distributions
    List *distributions_ = NIL;
};

} // namespace partials
