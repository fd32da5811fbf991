// Finds what was noted about an expression, in a time that does not grow with the number of notes.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "utils/hsearch.h"
}

namespace partials {

// Comparing by value costs a walk over the expression that is sought.
enum class SameExpression { by_address, by_value };

// Lives in the memory context that is current at its first use. Expressions must outlive it.
class ExpressionTable {
protected:
    void *entry(const Node *expression, SameExpression sameness, size_t size);

public:
    void clear();

private:
    HTAB *table_ = nullptr;
};

template <typename Note, SameExpression Sameness = SameExpression::by_value>
class ExpressionMap : public ExpressionTable {
public:
    // A new note is all zeros. Notes never move.
    Note &operator[](const void *expression) {
        void *found = entry(static_cast<const Node *>(expression), Sameness, sizeof(Entry));
        return static_cast<Entry *>(found)->note;
    }

private:
    struct Entry {
        const Node *expression;
        Note note;
    };
};

} // namespace partials
