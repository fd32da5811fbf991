// Range-for over the server's lists, and typed forms of its node helpers.
#pragma once

#include "pg/server.hpp"

namespace partials {

// The pointers of a List, which may grow meanwhile: `for (Expr *key : each<Expr>(keys))`.
template <typename T>
class each {
public:
    explicit each(const List *list) : list_(list) {}

    struct End {};
    each begin() const { return *this; }
    End end() const { return {}; }
    bool operator!=(End /*end*/) const { return index_ < list_length(list_); }
    void operator++() { ++index_; }
    T *operator*() const { return static_cast<T *>(list_nth(list_, index_)); }

private:
    const List *list_;
    int index_ = 0;
};

template <typename T>
T *nth(const List *list, int index) {
    return static_cast<T *>(list_nth(list, index));
}

template <typename T>
Node *as_node(const T *node) {
    return reinterpret_cast<Node *>(const_cast<T *>(node));
}

template <typename T>
Expr *as_expr(const T *node) {
    return reinterpret_cast<Expr *>(const_cast<T *>(node));
}

template <typename T>
T *deep_copy(const T *node) {
    return static_cast<T *>(copyObjectImpl(node));
}

// A copy of a plain struct in the current memory context.
template <typename T>
T *palloc_copy(const T &value) {
    return static_cast<T *>(memcpy(palloc(sizeof(T)), &value, sizeof(T)));
}

} // namespace partials
