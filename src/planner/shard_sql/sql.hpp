// SQL text that refers to its parts instead of copying them, so that an expression of any depth is
// written in linear time and memory.
#pragma once

#include <initializer_list>

#include "pg/server.hpp"

namespace partials {

class Sql {
public:
    // NOLINTNEXTLINE(google-explicit-constructor): plain text is SQL too. It is not copied.
    Sql(const char *text);

    // Each %s in `pattern` stands for the next part.
    static Sql from_pattern(const char *pattern, std::initializer_list<Sql> parts);

    // The same text as a subquery's, which costs a shard far more stack than its tokens suggest.
    Sql as_query_level() const;

    size_t length() const;
    bool is_subquery() const;

    // True if a shard's parser, or its stack at the default max_stack_depth, might overflow.
    bool is_too_deep() const;

    const char *text() const;

private:
    friend class SqlList;
    struct Fragment;

    explicit Sql(const Fragment *fragment) : fragment_(fragment) {}

    const Fragment *fragment_;
};

// Not inlined, so that the parts take no room in the frames of a deep recursion.
template <typename... Parts>
pg_noinline Sql sql(const char *pattern, Parts... parts) {
    return Sql::from_pattern(pattern, {Sql(parts)...});
}

// Copies share their elements, as those of a List do.
class SqlList {
public:
    int size() const { return list_length(fragments_); }
    Sql operator[](int index) const;
    void append(Sql text);
    Sql joined(const char *separator) const;

private:
    List *fragments_ = NIL;
};

} // namespace partials
